"""Which columns have their words read, and how much of each."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from fitline.errors import Notice, quoted
from fitline.inference.compiled import Ints
from fitline.inference.schema import Feature, Schema
from fitline.inference.words import BYTES_A_COLUMN, word_spans
from fitline.learning.data.arrays import Data, some_of

MAX_TEXT_BYTES = 6000
# New rows may be longer than any in training.
_MIN_BYTES, _SLACK = {"text": 600, "category": 120}, 2
# The raw matrix gives 240 MB to text, or more where that would leave a cell only a few words.
_MAX_CELLS, _MIN_WIDTH = 30_000_000, 20
# A level with more rows is learnt as well from them as from its words.
_RARE_LEVEL_ROWS, _MIN_RARE_SHARE = 20, 0.02
_MIN_LEVELS, _SAMPLE_LEVELS, _MIN_PHRASE_SHARE = 10, 200, 0.3
_MAX_PHRASE_COLUMNS = 8


def with_text_widths(features: list[Feature], frame: pl.DataFrame, tries_phrases: bool) -> Schema:
    """Room for each text's bytes, and for those of categories whose levels are phrases."""
    read = [each for each in features if each.type == "text"]
    if tries_phrases:
        phrases = [each for each in features if _are_phrases(each, frame[each.name])]
        read += sorted(phrases, key=lambda each: -len(each.levels))[:_MAX_PHRASE_COLUMNS]
    wanted = {each: _wanted_width(each, frame[each.name]) for each in read}
    share = min(_MAX_CELLS / len(frame) / (sum(wanted.values()) or 1), 1)
    widths = {each: max(int(share * width), _MIN_WIDTH) for each, width in wanted.items()}
    return Schema(tuple(replace(each, text_width=widths.get(each, 0)) for each in features))


def cut_text_notices(data: Data) -> Iterator[Notice]:
    for index, columns in data.schema.texts.items():
        if count := np.count_nonzero(data.matrix[:, columns.stop - 1]):
            feature = data.schema.features[index]
            yield Notice(
                code="text_cut_short",
                detail=f"Only the first {feature.text_bytes:,} bytes of {quoted(feature.name)} are "
                f"read, and {count:,} of the rows have more.",
                column=feature.name,
            )


def reading_only(data: Data, names: Collection[str]) -> Data:
    """The data without the words of other columns: a text goes, and a category keeps its levels."""
    old = data.schema
    read = [index for index in old.texts if old.names[index] in names]
    if len(read) == len(old.texts):
        return data
    kept = [index for index, each in enumerate(old.features) if each.type != "text"]
    kept = sorted({*kept, *read})
    features = (
        old.features[i] if i in read else replace(old.features[i], text_width=0) for i in kept
    )
    columns: Ints = np.r_[(kept, *(old.texts[index] for index in read))]
    entities = (replace(each, keys=tuple(map(kept.index, each.keys))) for each in data.entities)
    return replace(
        data,
        schema=Schema(tuple(features)),
        matrix=data.matrix.take(columns, axis=1),
        entities=tuple(entities),
    )


def _wanted_width(feature: Feature, cells: pl.Series) -> int:
    sizes = cells.alias("").str.len_bytes().fill_null(0).to_numpy()
    size = max(_SLACK * np.quantile(sizes, 0.99), sizes.max() + BYTES_A_COLUMN)
    return math.ceil(
        min(max(float(size), _MIN_BYTES[feature.type]), MAX_TEXT_BYTES) / BYTES_A_COLUMN
    )


def _are_phrases(feature: Feature, cells: pl.Series) -> bool:
    """Whether many levels have several words, and some are too rare to speak for themselves."""
    if feature.type != "category" or len(feature.levels) < _MIN_LEVELS:
        return False
    counts = cells.alias("").drop_nulls().unique_counts().to_numpy()
    if counts[counts < _RARE_LEVEL_ROWS].sum() < _MIN_RARE_SHARE * len(cells):
        return False
    levels = (feature.levels[at] for at in some_of(np.arange(len(feature.levels)), _SAMPLE_LEVELS))
    is_phrase = [len(word_spans(level[: _MIN_BYTES["category"]])) > 1 for level in levels]
    return bool(np.mean(is_phrase) >= _MIN_PHRASE_SHARE)
