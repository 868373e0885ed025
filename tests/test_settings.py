import pytest

from napari_gametes import OocyteSettings, SpermSettings
from napari_gametes.core.errors import SettingsError


@pytest.mark.parametrize(
    "settings",
    [
        SpermSettings(),
        OocyteSettings(),
        SpermSettings(threshold=3.5, sample_by=r"é(\d+)", channel=0),
        OocyteSettings(search="ring", hog_bins=6),
    ],
)
def test_round_trip_also_as_notepad_saves_it(settings, tmp_path):
    for encoding, newline in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n")):
        (tmp_path / "s.toml").write_text(settings.to_toml(), encoding, newline=newline)
        assert type(settings).load(tmp_path / "s.toml") == settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("treshold = 4", "nearest is 'threshold'"),
        ("threshold = -1", "threshold = -1"),
        ("threshold = nan", "threshold = nan"),
        ("threshold = true", "threshold = True"),
        ("threshold = 4,25", "line 1"),
        ('sample_by = "boar"', "group"),
        ('gamete = "oocyte"', '"sperm" is needed'),
        ("", "is empty"),
        ("format = 99", "Update"),
    ],
)
def test_the_error_names_the_mistake(text, message, tmp_path):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(SettingsError, match=message):
        SpermSettings.load(tmp_path / "s.toml")
