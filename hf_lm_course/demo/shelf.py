"""The models on offer: the owner's, for all to use, and each visitor's own."""

import threading
import time

from ..applications.correction.word_list import WordList
from . import limits
from .needs import Need
from .offers import Listing, Offer, Standing
from .race import Track
from .visitor import Visitor

SECONDS_BETWEEN_SWEEPS = 60


class Shelf:
    """A visitor is known by a secret token that her browser keeps. With None for one, only the owner's models count."""

    def __init__(self, offers: dict[str, Offer], words: WordList | None) -> None:
        self.offers = offers
        self.coming: dict[str, Listing] = {}  # still being trained or loaded
        self.words = words
        self.visitors: dict[str | None, Visitor] = {}
        self.track = Track()
        self.lock = threading.Lock()
        self.closed = threading.Event()
        threading.Thread(target=self._sweep, daemon=True).start()

    def receive(self, name: str, offer: Offer | None) -> None:
        """None stands for a model that will not come. Other threads may be reading the old dictionaries."""
        if offer:
            self.offers = self.offers | {name: offer}
        self.coming = {other: listing for other, listing in self.coming.items() if other != name}

    def known_visitor(self, token: str | None) -> Visitor | None:
        """Whatever she asks keeps her work for another hour."""
        visitor = self.visitors.get(token)
        if visitor:
            visitor.last_seen = time.monotonic()
            visitor.collect()
        return visitor

    def visitor(self, token: str) -> Visitor:
        with self.lock:
            if token not in self.visitors:
                self.visitors[token] = Visitor()
            visitor = self.visitors[token]
        return self.known_visitor(token) or visitor

    def own_offers(self, token: str | None) -> dict[str, Offer]:
        visitor = self.known_visitor(token)
        return visitor.offers if visitor else {}

    def version(self, token: str | None) -> str:
        """It changes whenever her pickers should."""
        own = tuple(map(id, self.own_offers(token).values()))
        return f"{len(self.offers)}-{len(self.coming)}-{hash(own)}"

    def offered(self, token: str | None, need: Need) -> dict[str, Offer]:
        """The one on which a picker opens comes first."""

        def rank(name: str) -> tuple[bool, Standing, int]:
            standing = offers[name].listing.standing
            return need.follows_the_visitor and standing is Standing.VISITORS, standing, need.merit(offers[name].loaded)

        offers = self.offers | self.own_offers(token)
        names = [name for name, offer in offers.items() if need.met_by(offer.loaded)]
        return {name: offers[name] for name in sorted(names, key=rank, reverse=True)}

    def awaited(self, token: str | None, need: Need) -> list[Listing]:
        """The models on their way that would serve this need as well as any that is there."""
        standings = [offer.listing.standing for offer in self.offered(token, need).values()]
        best = max(standings, default=Standing.VISITORS)
        return [listing for listing in self.coming.values() if listing.awaited_for is need and listing.standing >= best]

    def dismiss(self, token: str | None) -> None:
        with self.lock:
            visitor = self.visitors.pop(token, None)
        if visitor:
            visitor.leave()

    def dismiss_idle(self) -> None:
        for token, visitor in list(self.visitors.items()):
            if visitor.is_racing:  # her hour starts when her race ends, however long the queue
                visitor.last_seen = time.monotonic()
            elif time.monotonic() - visitor.last_seen > limits.IDLE_SECONDS:
                self.dismiss(token)

    def _sweep(self) -> None:
        while not self.closed.wait(SECONDS_BETWEEN_SWEEPS):
            self.dismiss_idle()

    def close(self) -> None:
        self.closed.set()
        for token in list(self.visitors):
            self.dismiss(token)
