"""The settings that tuning has saved in `epf.toml`."""

import shutil
import tomllib
from collections.abc import Iterable

from epf_cli.cache.files import replacing
from epf_cli.cache.store import Store
from epf_cli.cache.vendors import vendor_paths
from epf_cli.errors import EpfError
from epf_cli.models.table import ModelChoice, unknown_model


def saved_choice(store: Store, model: str | ModelChoice) -> ModelChoice:
    """The model with its members' saved settings. `ModelChoice.as_of` says when they hold.

    A name may come from a file, so it never loads a user's code. For that, pass `ModelChoice.typed(name)`.
    """
    choice = ModelChoice.named(model) if isinstance(model, str) else model
    if choice.combines:
        return ModelChoice(choice.name, combines=tuple(saved_choice(store, one) for one in choice.combines))
    if choice.is_vendor and choice.name not in (vendors := vendor_paths(store)):
        raise unknown_model(choice.name, vendors)
    tuned = store.cache.settings.tuned.get(store.market.name, {}).get(choice.name)
    return ModelChoice(choice.name, tuned.settings, tuned.chosen_on_prices_before) if tuned else choice


def save_tuned(store: Store, winners: Iterable[ModelChoice]) -> dict[str, ModelChoice]:
    """Saves and returns the winners that have settings. The rest of the file stays as the user wrote it."""
    import tomlkit

    saved = {choice.name: choice for choice in winners if choice.settings}
    path = store.cache.settings_file.resolve()
    with store.cache.writing():
        document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
        meant = document.unwrap()
        for name, choice in saved.items():
            settings = tomlkit.inline_table()
            settings.update(choice.settings)
            entry = {"chosen_on_prices_before": choice.chosen_on_prices_before, "settings": settings}
            for tables in (document, meant):
                tables.setdefault("tuned", {}).setdefault(store.market.name, {})[name] = entry
        # A table that is added among dotted keys takes in the lines that follow it.
        if tomllib.loads(text := tomlkit.dumps(document)) != meant:
            raise EpfError(
                f"{path} was not changed: give each tuned model a heading of its own, like "
                f"[tuned.{store.market.name}.lstm]. Then run this again; the trials are kept."
            )
        with replacing(path) as scratch:
            scratch.touch()
            if path.exists():
                shutil.copymode(path, scratch)  # It may hold a token, and be private.
            scratch.write_text(text, "utf-8")
    return saved
