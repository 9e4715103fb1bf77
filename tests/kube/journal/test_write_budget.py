from hypersweep_operator.kube.journal.write_budget import WriteBudget


def test_one_sweep_reports_every_second_until_its_workers_are_too_many():
    write_budget = WriteBudget()
    write_budget.note("large", 64)
    assert (write_budget.report_interval, write_budget.is_busy) == (1, False)
    write_budget.note("large", 256)
    assert (write_budget.report_interval, write_budget.is_busy) == (4, True)


def test_many_sweeps_report_less_often_until_they_end():
    write_budget = WriteBudget()
    for sweep in [*range(64), *range(64)]:
        write_budget.note(str(sweep), 2)
    assert (write_budget.report_interval, write_budget.is_busy) == (4, True)
    for sweep in range(60):
        write_budget.note(str(sweep), 0)
    assert (write_budget.report_interval, write_budget.is_busy) == (1, False)


def test_report_interval_is_at_most_15_seconds_however_many_sweeps_run():
    write_budget = WriteBudget()
    for sweep in range(1000):
        write_budget.note(str(sweep), 8)
    assert write_budget.report_interval == 15
