"""Turns what an unchanged script prints into reports.

A training log is one or more runs, such as calls of `fit` or folds. Each run has a clock, usually its epochs, and in
each epoch there are phases: training, validation and perhaps a test. The objective's name can occur in all of them,
and in remarks about other models too, but only one series of its values is the trial's curve.

    lines      bytes -> the lines that can affect the curve
    tables     a row -> an ordinary line of names and values
    syntax     where a line has its names, numbers and words
    entries    what one line says
    context    what the lines so far say about a value: its epoch, phase and fold
    series     which values are the curve
    runs       whether a second run trains further, or is another fold
    steps      the curve's values -> numbered reports
    doubts     the messages for a log that can be read in two ways
    missing    the message for a log that lacks the objective
"""
