"""The rows of a comparison."""

from dataclasses import dataclass, field

from ..common.json_values import Json
from ..common.results import Result, ResultList, plain_fields
from ..drawing.draw import figure
from ..language import Message, joined, say


@dataclass
class Contender(Result):
    """A row. Unranked ones have no `bits_per_byte`, and a `note` that says why."""

    name: str
    path: str
    bits_per_byte: float | None = None
    spread: float | None = None  # its standard deviation over the seeds
    perplexity: float | None = None
    pseudo_perplexity: float | None = None
    unknown_rate: float | None = None
    lossy: bool = False
    parameters: int | None = None
    train_seconds: float | None = None
    tokens_per_second: float | None = None
    runs: int = 1
    diverged_runs: int = 0  # they count in no figure
    note: str = ""
    sample: str = ""
    valid_bits_per_byte: float | None = None
    curve: list[tuple[float, float]] = field(default_factory=list)  # seconds, and bits per byte on validation batches
    tokens: int | None = None
    flops: float | None = None  # an estimate, of the whole training
    settings: Json = field(default_factory=dict)
    within_noise_of: str | None = None  # the row above, if the seeds cannot tell the two apart
    series: str | None = None  # shared by the rows that differ only in size
    bleu: float | None = None  # these three are for pairs
    chrf: float | None = None
    bleu_by_length: dict[str, float] = field(default_factory=dict)  # by the words of the source, such as "4-10"

    def add_note(self, note: Message) -> None:
        self.note = joined([self.note, note], "; ")

    def unrank(self, why: Message) -> None:
        self.bits_per_byte = self.spread = self.perplexity = self.pseudo_perplexity = self.bleu = self.chrf = None
        self.bleu_by_length = {}
        self.add_note(why)

    def shown(self) -> dict[str, object]:
        """The cells of the table that people read, in a terminal or in a picture."""
        notes = [self.note, Message("lossy tokenizer") if self.lossy else ""]
        return {
            say("model"): self.name,
            say("bits per byte"): self.bits_per_byte,
            say("± over the seeds"): self.spread,
            "BLEU": figure(self.bleu, ".1f"),
            **{say("{count} words", count=words): figure(bleu, ".1f") for words, bleu in self.bleu_by_length.items()},
            "chrF": figure(self.chrf, ".1f"),
            say("perplexity"): figure(self.perplexity, ",.1f"),
            say("pseudo-perplexity"): figure(self.pseudo_perplexity, ",.1f"),
            say("unknown tokens"): figure(self.unknown_rate or None, ".2%"),
            say("parameters"): self.parameters,
            say("tokens read"): self.tokens,
            "FLOPs": figure(self.flops, ".2g"),
            say("seconds"): figure(self.train_seconds, ",.1f"),
            "tokens/s": figure(self.tokens_per_second, ",.0f"),
            say("note"): say(joined(notes, ", ")) or None,
        }


class Ranking(ResultList[Contender]):
    """The best comes first."""

    def records(self) -> list[Json]:
        return [plain_fields(row) for row in self]


def shown_table(rows: list[Contender]) -> tuple[list[str], list[list[object]]]:
    """The headings and the cells, less the columns that no row fills."""
    shown = [row.shown() for row in rows]
    fullest = max(shown, key=len)
    columns = [name for name in fullest if any(cells.get(name) is not None for cells in shown)]
    return columns, [[cells.get(name) for name in columns] for cells in shown]
