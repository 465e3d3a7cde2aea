"""Value against threshold."""

import numpy as np

from tempo.evaluation.estimates import value_name
from tempo.explaining.advice import ThresholdCurve
from tempo.explaining.words import range_in_words, threshold_in_words
from tempo.model.domain import Domain
from tempo.report.charts import Axis, Chart, Figure, with_unit

_WIDE = 40  # thresholds that span this ratio get a log scale


def threshold_figure(curve: ThresholdCurve, domain: Domain) -> Figure:
    sign, name = value_name(domain)
    thresholds = np.array(curve.thresholds)
    values, lows, highs = sign * np.array([[each.value, each.low, each.high] for each in curve.values]).T
    label = with_unit(curve.label, curve.unit)
    first, last = min(thresholds[0], curve.chosen), max(thresholds[-1], curve.chosen)
    if 0 < _WIDE * first < last:
        x = Axis.logarithmic(first, last, label)
    else:
        x = Axis.linear(first, last, label, whole=bool((thresholds % 1 == 0).all()))
    bottom, top = min(lows.min(), highs.min()), max(lows.max(), highs.max())
    y = Axis.linear(bottom - (top - bottom) / 12, top + (top - bottom) / 12, name)

    caption = f"{'Lower' if sign < 0 else 'Higher'} is better, and {range_in_words(curve)}."
    chart = Chart(x, y, f"The {name} against {curve.label}. {caption}", height=220)
    chart.box("good", np.clip(curve.nearly_as_good, x.low, x.high).tolist(), meaning="nearly as good")
    chart.band("noise", thresholds, lows, highs, "95% interval")
    chart.line("truth", thresholds, values)
    for threshold, value in zip(thresholds, values, strict=True):
        chart.dot("truth small", threshold, value)
    chart.rule("chosen", curve.chosen)
    chart.flag(curve.chosen, f"advised: {threshold_in_words(curve, curve.chosen)}")
    return Figure(curve.label, [chart], caption)
