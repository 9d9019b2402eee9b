"""Files as people save them are read as their text, and are saved again in the same way."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.config.decoding import NotText, Unsavable, decode, resaved
from sayso.config.edit import set_keys
from sayso.config.load import ConfigError

GERMAN = "Name;Straße;Preis\nMüller;Hauptstraße 5;12,50 €\nJosé;Café “Zoë”;3,00 €\n"
JAPANESE = "名前,住所\n山田太郎,東京都千代田区\n"
RUSSIAN = "Имя;Город\nИван;Москва\n"
LOG = "2026-01-01 12:00:00 INFO request served\n" * 10_000


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        *((GERMAN, codec) for codec in ("utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        *((JAPANESE, codec) for codec in ("shift_jis", "utf-16-le")),
        ("姓名,地址\n张三,北京市朝阳区\n", "gbk"),
        (RUSSIAN, "cp1251"),
        ("Imię;Miasto\nŁukasz;Łódź\nMałgorzata;Gdańsk\n", "cp1250"),
        (LOG + GERMAN, "utf-8"),
        (LOG + RUSSIAN, "cp1251"),
        ("\x1b[31mERROR\x1b(B\x1b[m\n" * 3, "utf-8"),
        ("\x1b[31mFehler\x1b[0m: Größe überschritten\n" * 3, "cp1252"),
        ("GIF89a is old, and ~{<:Ky2;S{#,~} is no Chinese\n", "utf-8"),
        ('<meta charset="iso-8859-1">\né\n', "utf-8"),
    ],
    ids=lambda value: ascii(value[-9:]),
)
def test_a_file_is_read_as_its_text_and_saved_as_it_was(text, codec):
    saved = text.replace("\n", "\r\n").encode(codec)
    assert decode(saved).plain == text
    assert resaved(saved, f"{text}more\n") == f"{text}more\n".replace("\n", "\r\n").encode(codec)


def test_a_big_endian_file_keeps_its_mark_and_an_ascii_one_becomes_utf_8():
    assert resaved("\ufeffa\n".encode("utf-16-be"), "é\n") == "\ufeffé\n".encode("utf-16-be")
    assert resaved(b"# coding: latin-1\n", "→\n") == "→\n".encode()


@given(st.text(st.characters(codec="utf-8", min_codepoint=1)))
def test_utf_8_is_never_taken_for_anything_else(text):
    assert decode(text.encode()).raw == text


@given(st.binary())
def test_whatever_is_guessed_no_byte_changes_unasked(data):
    try:
        assert decode(data).encode(data) == data
    except NotText:
        assert b"\0" in data or not data.isascii()
    except Unsavable:
        assert decode(data).is_wide


def test_stray_bytes_and_rare_spellings_outlast_an_edit():
    start = f"café → naïve\n{LOG}"
    log = start.encode() + b"bad \xff here\nbad \xfe here\nend\n"
    assert decode(log).plain == start + "bad \ufffd here\n" * 2 + "end\n"
    assert resaved(log, decode(log).plain.replace("end", "fin")) == log.replace(b"end", b"fin")
    names = JAPANESE.encode("cp932") + b"\xfb\xfc\x8b\xb4\nend\n"  # Python would write this 髙 as EE E0.
    assert resaved(names, f"{JAPANESE}髙橋\nfin\n") == names.replace(b"end", b"fin")


def test_what_cannot_be_read_or_saved_is_named():
    with pytest.raises(NotText, match=r"is a binary file \(image/png\)"):
        decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    with pytest.raises(NotText):
        decode(bytes(5000))
    with pytest.raises(Unsavable, match=r"Windows-1252, which has no → \(U\+2192\)"):
        resaved(GERMAN.encode("cp1252"), "→")
    with pytest.raises(Unsavable, match="damaged UTF-16"):
        resaved(GERMAN.encode("utf-16")[:-1], GERMAN)


def test_a_config_from_notepad_stays_as_notepad_saved_it(tmp_path):
    text, file = '# Größe für Müller\r\n[model]\r\nname = "a"\r\n', tmp_path / "config.toml"
    for codec in ("utf-16", "cp1252"):
        file.write_bytes(text.encode(codec))
        set_keys(tmp_path, {"model.name": "b"})
        assert file.read_bytes() == text.replace('"a"', '"b"').encode(codec)
    with pytest.raises(ConfigError, match="which has no 名"):
        set_keys(tmp_path, {"model.name": "名"})
