"""The words that drive a prediction: how far it moves when each is blanked out (occlusion)."""

import numpy as np

from fitline.cancellation import checkpoint
from fitline.inference.compiled import Floats
from fitline.inference.component import text_encoder
from fitline.inference.predictor import Predictor
from fitline.inference.schema import Schema
from fitline.inference.text import SOURCE_NAMES
from fitline.inference.words import packed, unpacked, word_spans

MAX_WORDS = 10
# Each costs a prediction, so of a longer text only those with the largest scores are tried.
_MAX_TRIED = 60

Words = dict[str, dict[str, float]]
"""By column, the effects of its leading words, the largest first."""


def leading_words(predictor: Predictor, row: Floats) -> Words:
    checkpoint()
    schema = predictor.schema
    return {schema.names[index]: _effects(predictor, row, index) for index in schema.texts}


def _effects(predictor: Predictor, row: Floats, index: int) -> dict[str, float]:
    text = unpacked(row[predictor.schema.texts[index]])
    spans = word_spans(text)
    words = _strongest(predictor, row, index, list(spans))
    variants = [text, *(_blanked(text, spans[word]) for word in words)]
    predicted = predictor.predict(_with_each(predictor.schema, row, index, variants))
    effects = np.nan_to_num(predicted[0] - predicted[1:], posinf=0, neginf=0)
    leading = np.argsort(-np.abs(effects), kind="stable")[:MAX_WORDS]
    return {words[at]: float(effects[at]) for at in leading if effects[at]}


def _strongest(predictor: Predictor, row: Floats, index: int, words: list[str]) -> list[str]:
    if len(words) <= _MAX_TRIED or (text := text_encoder(predictor.components)) is None:
        return words
    schema = predictor.schema
    score = len(schema.features) + list(schema.texts).index(index) * len(SOURCE_NAMES)
    scores = text.apply(_with_each(schema, row, index, words))[:, score]
    return [words[at] for at in np.argsort(-np.abs(scores), kind="stable")[:_MAX_TRIED]]


def _with_each(schema: Schema, row: Floats, index: int, texts: list[str]) -> Floats:
    rows = np.tile(row, (len(texts), 1))
    rows[:, schema.texts[index]] = packed(texts, schema.features[index].text_width)
    return rows


def _blanked(text: str, spans: list[slice]) -> str:
    for span in spans:
        text = text[: span.start] + " " * (span.stop - span.start) + text[span.stop :]
    return text
