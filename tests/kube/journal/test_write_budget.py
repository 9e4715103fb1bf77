from hypersweep_operator.kube.journal.write_budget import WriteBudget


def test_one_sweep_of_any_size_reports_every_second():
    crowding = WriteBudget()
    crowding.note("large", 10_000)
    assert (crowding.report_interval, crowding.is_busy) == (1, False)


def test_many_sweeps_report_less_often_until_they_end():
    crowding = WriteBudget()
    for sweep in [*range(64), *range(64)]:
        crowding.note(str(sweep), 2)
    assert (crowding.report_interval, crowding.is_busy) == (4, True)
    for sweep in range(60):
        crowding.note(str(sweep), 0)
    assert (crowding.report_interval, crowding.is_busy) == (1, False)


def test_no_crowd_holds_a_report_for_over_15_seconds():
    crowding = WriteBudget()
    for sweep in range(1000):
        crowding.note(str(sweep), 8)
    assert crowding.report_interval == 15
