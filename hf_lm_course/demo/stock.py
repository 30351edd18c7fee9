"""Filling the shelf: the owner's models and model:french at once, and all the others while the page is already open."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..applications.correction.word_list import WordList
from ..common.errors import UserError
from ..common.locations import Location, public_name
from ..common.notes import inform, warn
from ..corpus import Corpus, Source, read_corpus
from ..inference.loading import load_model
from ..language import Message
from ..machine.devices import pick_device
from ..options import DemoOptions, LoadOptions
from .offers import FRENCH_LISTING, FRENCH_MODEL, PRETRAINED, Listing, Offer, Standing
from .shelf import Shelf
from .starters import FRENCH_CORPUS, TOY_CORPUS, Starter, starters_for
from .trainer import train_in_background
from .visitor import free_name

OWNERS_LIMITS = Message("This demo's owner chose it. Its model card tells what it has read.")


def _offer(location: Location, listing: Listing, options: LoadOptions) -> Offer:
    """Visitors see a model's name, never its path."""
    if pick_device(options.device).type == "mps":  # the demo has many threads, and two at once can crash a Mac's GPU
        options = replace(options, device="cpu")
    loaded = load_model(location, options)
    loaded.name = public_name(location)
    return Offer(loaded, listing)


def _owners(models: Sequence[Location], options: LoadOptions) -> dict[str, Offer]:
    known = PRETRAINED | {FRENCH_MODEL: FRENCH_LISTING}
    offers: dict[str, Offer] = {}
    for location in models:
        name = free_name(public_name(location), offers)
        listing = known.get(name, Listing(name, OWNERS_LIMITS, Standing.OWNERS))
        offers[name] = _offer(location, replace(listing, standing=Standing.OWNERS), options)
    return offers


def starters_corpus(corpus: Source | None, options: DemoOptions) -> Corpus | str | None:
    """The two that the starters know by name are not read here, so that the page waits for no download."""
    names = corpus if isinstance(corpus, list | tuple) else [corpus]
    if len(names) == 1 and isinstance(names[0], str | Path) and str(names[0]) in (FRENCH_CORPUS, TOY_CORPUS):
        return str(names[0])
    return read_corpus(corpus, options) if corpus else None


def _bring(shelf: Shelf, name: str, location: Location, options: LoadOptions) -> None:
    try:
        shelf.receive(name, _offer(location, shelf.coming[name], options))
    except UserError as error:
        _give_up(shelf, name, error.message)


def _give_up(shelf: Shelf, name: str, reason: str) -> None:
    warn("The demo goes on without {title}. {reason}", title=shelf.coming[name].title, reason=reason)
    shelf.receive(name, None)


def _bring_the_rest(shelf: Shelf, starters: dict[str, Starter], pretrained: list[str], options: LoadOptions) -> None:
    untrained = {name: starter for name, starter in starters.items() if not starter.is_trained}
    for name, starter in starters.items():
        if name not in untrained:
            _bring(shelf, name, starter.folder, options)
    for name in pretrained:
        _bring(shelf, name, name, options)
    if not untrained:
        return
    inform("{count} starter {count:model is|models are} trained in the background, once.", count=len(untrained))
    failures = train_in_background(list(untrained.values()), options.device)
    for failure, (name, starter) in zip(failures, untrained.items(), strict=True):
        if failure:
            _give_up(shelf, name, failure)
        else:
            _bring(shelf, name, starter.folder, options)


def _bring_what_can_be(shelf: Shelf, *what: Any) -> None:
    """Whatever goes wrong, no panel is left waiting."""
    try:
        _bring_the_rest(shelf, *what)
    finally:
        for name in list(shelf.coming):
            shelf.receive(name, None)


def stock_shelf(models: Sequence[Location], corpus: Source | None, words: Source | None, options: DemoOptions) -> Shelf:
    """What the owner may have misspelt is read first."""
    documents = starters_corpus(corpus, options)
    listed = read_corpus(words, options) if words else documents
    shelf = Shelf(_owners(models, options), WordList(listed) if isinstance(listed, Corpus) else None)

    starters = {}
    if not options.no_starters:
        if FRENCH_MODEL not in shelf.offers:
            shelf.receive(FRENCH_MODEL, _offer(FRENCH_MODEL, FRENCH_LISTING, options))
        for starter in starters_for(documents):
            if starter.is_trained or not (starter.downloads and options.no_downloads):
                starters[free_name(starter.name, shelf.offers)] = starter
    pretrained = [name for name in PRETRAINED if options.pretrained and name not in shelf.offers]
    shelf.coming = {name: starter.listing for name, starter in starters.items()}
    shelf.coming |= {name: PRETRAINED[name] for name in pretrained}
    threading.Thread(target=_bring_what_can_be, args=[shelf, starters, pretrained, options], daemon=True).start()
    return shelf
