"""Filling the shelf: the owner's models, the starters, and those from the Hub."""

from collections.abc import Sequence
from dataclasses import replace

from ..applications.correction.word_list import WordList
from ..common.locations import Location, public_name
from ..common.notes import inform
from ..corpus import Corpus, Source, read_corpus
from ..inference.loading import LanguageModel, load_model
from ..language import Message
from ..machine.devices import pick_device
from ..options import DemoOptions, LoadOptions
from .offers import PRETRAINED, Offer, Standing, reading_of
from .shelf import Shelf, free_name
from .starters import TOY_CORPUS, starter_models, toy_corpus, words_of

OWNERS_READING = Message("was chosen by this demo's owner. Its model card tells what it has read.")


def _load(location: Location, options: LoadOptions) -> LanguageModel:
    """Visitors see a model's name, never its path."""
    if pick_device(options.device).type == "mps":  # the demo has many threads, and two at once can crash a Mac's GPU
        options = replace(options, device="cpu")
    loaded = load_model(location, options)
    loaded.name = public_name(location)
    return loaded


def _offer(location: Location, standing: Standing, options: LoadOptions) -> Offer:
    loaded = _load(location, options)
    known = PRETRAINED.get(loaded.name)
    if known is None:
        return Offer(loaded, OWNERS_READING, standing)
    return Offer(loaded, known.reading, standing, reads_french=known.reads_french)


def _starters(corpus: Corpus, options: LoadOptions) -> list[Offer]:
    standing = Standing.TOY if corpus.name == TOY_CORPUS else Standing.REAL
    if standing is Standing.TOY:
        inform("The starters know only a toy grammar. For real French: hf-lm demo --pretrained --corpus corpus:french")
    offers = {}
    for folder in starter_models(corpus, options.device):
        has_read = "sample:python" if folder.name == "causal-python" else corpus.name
        offers[folder.name] = Offer(_load(folder, options), reading_of(has_read), standing)
    if "tagger" in offers:
        offers["tagger"].witness = replace(offers["causal"].loaded, name="tagger")
    return list(offers.values())


def stock_shelf(models: Sequence[Location], corpus: Source | None, words: Source | None, options: DemoOptions) -> Shelf:
    documents = read_corpus(corpus, options) if corpus else toy_corpus()
    word_list = WordList(read_corpus(words, options)) if words else None

    # What may be misspelt, or fail to download, comes before the minutes of training.
    owners = [_offer(location, Standing.OWNERS, options) for location in models]
    wanted = [name for name in PRETRAINED if options.pretrained and name not in models]
    pretrained = [_offer(name, Standing.REAL, options) for name in wanted]
    starters = [] if options.no_starters else _starters(documents, options)
    if word_list is None and (starters or corpus):
        word_list = words_of(documents)

    offers: dict[str, Offer] = {}
    for offer in [*owners, *starters, *pretrained]:
        offer.loaded.name = free_name(offer.loaded.name, offers)
        offers[offer.loaded.name] = offer
    return Shelf(offers, documents, word_list)
