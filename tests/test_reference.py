"""The reference is whole. That it is current is tested with the other generated pages."""

from importlib import import_module

import pytest
import reference

from iabsim.iab import Meter, Ue


def test_every_public_name_and_every_call_of_a_ue_is_there():
    text = reference.page()
    for package in reference.PACKAGES:
        for name in import_module(package).__all__:
            forms = (f"`{name}`", f"### {name}\n", f"### {name}()", f"### Symbiotic {name}\n")
            assert any(form in text for form in forms), name
    for name in (*dir(Ue), *dir(Meter), "send", "collect", "until"):
        assert name.startswith("_") or f"- `{name}(" in text or f"- `{name}: " in text, name
    assert "`attach(cell: int, lasting: bool = False) -> None`" in text


class Bare:
    def call(self):
        return self


class HalfBare:
    """Only the class has words."""

    def call(self):
        return self


@pytest.mark.parametrize(("cls", "named"), [(Bare, "Bare is"), (HalfBare, "HalfBare.call is")])
def test_a_public_name_without_a_docstring_is_refused(cls, named, monkeypatch):
    monkeypatch.setattr(reference, "_public", lambda _: {cls.__name__: cls})
    with pytest.raises(reference.Undocumented, match=named):
        reference.page()
