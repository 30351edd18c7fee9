"""Task metrics as `evaluate` modules. They are defined here, so they need no download."""

import uuid
from typing import Any

import datasets
import evaluate


class _TextMetric(evaluate.Metric):
    """compute(predictions=[...], references=[...]), with one string on each side for each example."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"keep_in_memory": True, "experiment_id": uuid.uuid4().hex} | options)

    def _info(self) -> Any:
        features = datasets.Features({"predictions": datasets.Value("string"), "references": datasets.Value("string")})
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=features)


class Accuracy(_TextMetric):
    """The share of predictions that equal their reference."""

    def _compute(self, predictions: list[str], references: list[str]) -> dict[str, float]:
        return {"accuracy": sum(a == b for a, b in zip(predictions, references, strict=True)) / len(references)}


class Chrf(_TextMetric):
    """The F-score of character n-grams over the whole corpus, from 0 to 100 (Popović 2015), by sacrebleu."""

    def _compute(self, predictions: list[str], references: list[str]) -> dict[str, float]:
        import sacrebleu

        return {"chrf": sacrebleu.corpus_chrf(predictions, [references]).score}


class WordErrorRate(_TextMetric):
    """Words substituted, deleted and inserted, over the words of the references, by jiwer."""

    def _compute(self, predictions: list[str], references: list[str]) -> dict[str, float]:
        import jiwer

        return {"wer": jiwer.wer(references, predictions)}
