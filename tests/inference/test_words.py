"""Text in the raw matrix, and what is found in it."""

import numpy as np
import pytest

from fitline.inference.words import packed, tokenise, unpacked, word_spans


def found(text, width=40):
    _, tokens, numbers = tokenise(packed([text], width), np.array([0, width]))
    return tokens.tolist(), numbers[0]


@pytest.mark.parametrize("text", ["Plain.", "Größe é", "駅から近い 🙂", "قريب", ""])
def test_a_cell_comes_back_as_it_was_written(text):
    assert unpacked(packed([text], 10)[0]) == text


def test_a_long_cell_is_cut_between_characters():
    assert unpacked(packed(["a駅駅" * 10**6], 1)[0]) == "a駅"
    assert found("a駅駅", width=1)[0] == found("a駅")[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("128GB SSD, 2.5-inch!", ["128", "gb", "ssd", "2.5", "inch"]),
        ("Очень СВЕТЛАЯ", ["очень", "светлая"]),
        ("अच्छा घर", ["अच्छा", "घर"]),
        ("南向き3LDK", ["南向", "向き", "き", "3", "ldk"]),
        ("ดีมาก", ["ดี", "ีม", "มา", "าก", "ก"]),
        ("top🙂", ["top", "🙂"]),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert list(word_spans(text)) == words


@pytest.mark.parametrize(
    ("one", "other"),
    [("Sea  VIEW", "sea\nview"), ("ΟΔΟΣ", "οδος"), ("e\u0301te\u0301", "été"), ("٣٥", "35")],
)
def test_case_spacing_and_encoding_do_not_count(one, other):
    assert found(one)[0] == found(other)[0]


def test_a_token_counts_once_and_order_counts():
    tokens = found("not good not good")[0]
    assert len(tokens) == len(set(tokens))
    assert set(found("good not")[0]) != set(found("not good")[0])


def test_numbers_are_read():
    logs = np.log1p([140, 1200, 2.5, 0.75])
    numbers = found("140x1,200 cm, 2,5 kg or 0.75.")[1]
    np.testing.assert_allclose(numbers, [logs[0], logs[3], logs[1], logs.sum(), 4])
    assert np.isfinite(found("9" * 5000, width=1000)[1]).all()


def test_tokens_stay_as_stored_models_hold_them():
    assert found("Sunny 2")[0] == [
        1858797050,
        2496018533,
        1193301718,
        2005617593,
        365086066,
        1410837415,
        3019521836,
        1739643083,
    ]
