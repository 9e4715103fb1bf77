"""Reads metrics from what an unchanged script prints. Start at `reader.Reader`; `parse_line` parses one line.

A training log has one or more runs, such as calls of `fit` or folds. Each run has a counter, usually of epochs, and
each epoch has phases: training, validation and perhaps a test. The objective's name can appear in all of them, and in
remarks about other models too, but only one series of its values is the trial's learning curve.

Output passes through the modules in this order:

    metrics_file       reads `spec.metrics.file`, if that takes the place of the output
    split_lines        cuts bytes into lines, and picks those that can affect the curve
    table_rows         rewrites a table's row as an ordinary line of names and values
    parse_line         parses one line, with `line_patterns` and `vocabulary`
    context            gives each value its epoch, phase and fold, from earlier lines
    curve              picks the values that form the curve, with `curve_start` and `runs_and_folds`
    steps              numbers them and reports them

`ambiguity` and `missing_objective` explain a log that can be read in two ways, or that lacks the objective.
"""
