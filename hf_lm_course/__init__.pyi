# Written by tests/write_stub.py from the functions and their options. Edit those, not this.
from collections.abc import Mapping, Sequence
from typing import Literal

from pandas import DataFrame

from .common.errors import UserError as UserError
from .common.files import Location
from .common.pretrained import model_folder as model_folder
from .corpus.named import corpora as corpora
from .corpus.named import corpus_file as corpus_file
from .demo.app import gr
from .demo.space import make_space as make_space
from .evaluation.copying import Overlaps
from .evaluation.likelihood import Evaluation
from .evaluation.pairs import PairsResult, PairsSource
from .evaluation.word_vectors import analogies as analogies
from .evaluation.word_vectors import word_ratings as word_ratings
from .explain.attention import Attention, ModelSource
from .explain.bias import Leanings
from .explain.decoding import BeamTree, Candidates
from .explain.familiarity import Familiarity
from .explain.influence import Influence
from .explain.masks import Drafts, Guesses
from .explain.ngram_paths import BackoffPaths
from .explain.norms import pooled_cells as pooled_cells
from .explain.positions import PositionTable
from .explain.positions import rope_angles as rope_angles
from .explain.reader import set_language as set_language
from .explain.search import Search
from .explain.tracing import Head, Trace
from .families import add_family as add_family
from .formats.convert import export_model as export_model
from .formats.convert import import_model as import_model
from .formats.hub import push as push
from .inference.chat import Conversation
from .inference.generation import Generation, Generations, LogitsProcessor, Stream
from .inference.loading import LanguageModel as LanguageModel
from .inference.vectors import WordVectors
from .lessons.grading import grade as grade
from .lessons.notebooks import course as course
from .models.parts import component as component
from .tasks.check import Verdicts
from .tasks.compare import PairSource, Ranking, Source
from .tasks.correct import Correction
from .tasks.filter import Iterable, Iterator
from .tasks.finetuning.finetune import FinetuneTask, TrainResult
from .tasks.mix import Mixed
from .tasks.rescore import Rescoring
from .tasks.score import Models, TextScores, Union, Unit
from .tasks.size import Size
from .tasks.size import lecture_sizes as lecture_sizes
from .tasks.tokenizer import Merges, PreTrainedTokenizerBase
from .tasks.tokenizer import tokenize as tokenize
from .tasks.train import Callback
from .tasks.translate import Translation
from .tasks.word_list import WordList as WordList

__version__: str

def attention(
    model: ModelSource,
    text: str,
    *,
    target: str | None = None,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
) -> Attention:
    """The attention weights of every head of every layer, for one text.

    For an encoder-decoder they are an alignment: from `target`, by default its translation, to the text.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
    """

def backoff_paths(
    model: ModelSource,
    context: str = "",
    word: str | None = None,
    *,
    count: int = 5,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
) -> BackoffPaths:
    """Explain each token of `word` after `context`, which starts a text; with no word, the likeliest next tokens.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
    """

def beam_tree(
    model: ModelSource,
    prompt: str = "",
    *,
    beams: int = 3,
    max_new_tokens: int = 4,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
) -> BeamTree:
    """Watch the search of `generate`. Each step shows its 2 x beams best branches, and what became of them.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
    """

def chat(
    model: ModelSource,
    *,
    system: str | None = None,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    max_new_tokens: int = 100,
    min_new_tokens: int = 0,
    temperature: float = 1.0,
    top_k: int = 0,
    top_p: float = 1.0,
    min_p: float = 0.0,
    sampler: str | None = None,
    greedy: bool = False,
    beams: int = 1,
    seed: int | None = None,
) -> Conversation:
    """Start a conversation, then call its `reply`.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        max_new_tokens: Stop after this many tokens.
        min_new_tokens: Forbid the end of the text until this many tokens.
        temperature: Divides the logits: below 1 is safer, above 1 wilder, and 0 is greedy.
        top_k: Sample among the k likeliest tokens; 0 keeps all.
        top_p: Sample among the likeliest tokens that together reach this probability.
        min_p: Sample among the tokens that have at least this share of the likeliest one's probability.
        sampler: One more rule, applied after the others: typical, eta, or a part of your own.
        greedy: Always take the likeliest token.
        beams: Above 1, search for the likeliest text with this many beams. A search with one beam is `greedy`.
        seed: Makes sampling repeatable.
    """

def check(
    source: ModelSource | None = None,
    *,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    model: str = "causal",
    preset: str = "tiny",
    set: Location | Sequence[Location] | Mapping[str, object] = (),
) -> Verdicts:
    """Check a model, or with no `source` a random one of the family `model`. It gives one verdict for each rule.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        model: The family, when no model is named.
        preset: Its preset.
        set: KEY=VALUE for any of the model's settings; repeat it for several.
    """

def compare(
    corpus: PairSource,
    *,
    out: Location,
    valid: PairSource | None = None,
    test: PairSource | None = None,
    target: Source | None = None,
    valid_target: Source | None = None,
    test_target: Source | None = None,
    sample_by: Literal["line", "paragraph", "document"] | None = None,
    encoding: str | None = None,
    column: str = "text",
    max_bytes: int | None = None,
    tokenizer: Location | None = None,
    vocab_size: int | None = None,
    normalize: bool | None = None,
    source_column: str | None = None,
    target_column: str | None = None,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    steps: int | None = None,
    epochs: float | None = None,
    minutes: float | None = None,
    set: Location | Sequence[Location] | Mapping[str, object] = (),
    seed: int = 0,
    save_every: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    track: Location | Sequence[Location] | Mapping[str, object] = (),
    preset: str | None = None,
    tokens: int | None = None,
    words: int | None = None,
    memory: str | None = None,
    track_sample: int | None = None,
    track_prose: bool | None = None,
    models: str | Sequence[Location] | None = None,
    vary: Location | Sequence[Location] | Mapping[str, object] = (),
    seeds: int = 1,
) -> Ranking:
    """The rows, best first. They are ranked on `test`, else on the validation text.

    For pairs in two line-aligned files, `target`, `valid_target` and `test_target` are the second ones.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        steps: Stop after this many optimiser steps.
        epochs: Stop after this many passes over the data.
        minutes: Stop after this much training time.
        set: KEY=VALUE for any model or training setting; repeat it for several.
        seed: Decides the initial weights and the order of the data.
        save_every: Steps between checkpoints; by default one every two minutes.
        resume: Continue the run in the output folder from its last checkpoint.
        overwrite: Replace the earlier work in the output folder.
        track: An Accelerate tracker to log to, such as tensorboard; or, in pretraining, minimal pairs to score on
            the way.
        source_column: In a table of pairs, the column that the model reads; by default `source`.
        target_column: In a table of pairs, the column that it writes; by default `target`.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        sample_by: Take a text file as it is, with this for one document. By default a book is read by paragraphs
            and stanzas.
        column: The text column of a table or a dataset.
        max_bytes: Read only this many bytes of the corpus's text, and stream a Hub dataset. --valid and --test are
            read whole.
        tokenizer: char, word, whitespace, bpe, or a model whose tokenizer to reuse. By default bpe; word for
            Word2Vec.
        vocab_size: The most tokens in the vocabulary, special ones included.
        normalize: Read every apostrophe as a straight one. By default only rare variants are folded; --no-normalize
            folds none.
        preset: A size from tiny to large, speedrun, gpt2-124m, llama or t5. By default, what suits the text and the
            budget.
        tokens: Stop after reading this many tokens.
        words: Stop after reading this many words, as white space parts them.
        memory: The most memory to use, such as 2GB. N-grams are counted within it, and a larger network is refused.
        track_sample: Score only this many of the tracked pairs of each phenomenon.
        track_prose: First write the tracked pairs as prose, as pairs --prose does.
        models: Families to train and trained models to include, parted by commas. By default, all that suit the
            corpus.
        vary: KEY=a,b tries each value of a setting, the tokenizer or the preset; repeat it to cross several.
        seeds: How many runs of each, to see how much is chance.
    """

def correct(
    model: ModelSource,
    text: str,
    *,
    words: Source | WordList,
    sample_by: Literal["line", "paragraph", "document"] | None = None,
    encoding: str | None = None,
    column: str = "text",
    max_bytes: int | None = None,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    batch_size: int = 32,
    threshold: float = 0.0,
    cautious: bool = False,
) -> Correction:
    """Correct a text, with the words of a corpus as candidates.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        batch_size: The most texts scored at once. It does not change the result.
        sample_by: Take a text file as it is, with this for one document. By default a book is read by paragraphs
            and stanzas.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        column: The text column of a table or a dataset.
        max_bytes: Read only this many bytes of the corpus's text, and stream a Hub dataset. --valid and --test are
            read whole.
        threshold: The margin, in nats, that a change must have. Raise it for fewer and surer changes.
        cautious: For a text unlike the corpus: be slow to change a word merely because it is rare or missing there.
    """

def evaluate(
    model: ModelSource,
    corpus: PairSource,
    *,
    target: Source | None = None,
    sample_by: Literal["line", "paragraph", "document"] | None = None,
    encoding: str | None = None,
    column: str = "text",
    max_bytes: int | None = None,
    source_column: str | None = None,
    target_column: str | None = None,
    prefix: str = "",
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    batch_size: int = 32,
    window: int | None = None,
    stride: int | None = None,
) -> Evaluation:
    """Score each document alone, as BOS, its tokens, EOS.

    For pairs, each target is scored given its source, and the sources are translated for BLEU and chrF. `corpus` is
    then a table, or a file of sources that goes with the file `target`.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        batch_size: The most texts scored at once. It does not change the result.
        prefix: What goes before each source, such as T5's "translate English to French:".
        source_column: In a table of pairs, the column that the model reads; by default `source`.
        target_column: In a table of pairs, the column that it writes; by default `target`.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        sample_by: Take a text file as it is, with this for one document. By default a book is read by paragraphs
            and stanzas.
        column: The text column of a table or a dataset.
        max_bytes: Read only this many bytes of the corpus's text, and stream a Hub dataset. --valid and --test are
            read whole.
        window: How many tokens the model sees at once; by default its whole context.
        stride: How far the window moves over a long document; by default half of it.
    """

def exhaustive_search(
    model: ModelSource,
    prompt: str = "",
    *,
    max_new_tokens: int = 3,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
) -> Search:
    """The likeliest continuation of all. A prefix already less likely than greedy's whole text needs no extending.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
    """

def familiarity(
    model: ModelSource,
    text: str,
    *,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
) -> Familiarity:
    """Whether a text lies outside what the model has read. If it does, or if some of its words do, a note says so.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
    """

def fill_mask(
    model: ModelSource,
    text: str,
    *,
    count: int = 5,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
) -> Guesses:
    """The likeliest tokens for the one [MASK] of a text, whatever the model's own spelling of it.

    An encoder-decoder that has learnt span corruption gives whole spans.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
    """

def filter_lines(
    model: ModelSource,
    lines: Location | Iterable[str],
    *,
    max_bits_per_byte: float,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    batch_size: int = 32,
    encoding: str | None = None,
) -> Iterator[str]:
    """The lines that cost this much or less, in their order and without their line ends. Blank lines are dropped.

    `lines` is a text file, "-" for standard input, or any iterable of texts, which is read as the result is.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        batch_size: The most texts scored at once. It does not change the result.
        encoding: The file's encoding, if it is not UTF-8, UTF-16 or Windows-1252. The lines that are kept are
            written in UTF-8.
    """

def finetune(
    model: ModelSource,
    data: Location,
    *,
    task: FinetuneTask,
    out: Location,
    valid: Location | None = None,
    test: Location | None = None,
    target: Location | None = None,
    valid_target: Location | None = None,
    test_target: Location | None = None,
    source_column: str | None = None,
    target_column: str | None = None,
    encoding: str | None = None,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    steps: int | None = None,
    epochs: float | None = None,
    minutes: float | None = None,
    set: Location | Sequence[Location] | Mapping[str, object] = (),
    seed: int = 0,
    save_every: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    track: Location | Sequence[Location] | Mapping[str, object] = (),
    column: str = "text",
    label_column: str = "label",
    lora: bool = False,
) -> TrainResult:
    """`metrics` are measured on `test`, else on the validation examples.

    For pairs in two line-aligned files, `target`, `valid_target` and `test_target` are the second ones.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        steps: Stop after this many optimiser steps.
        epochs: Stop after this many passes over the data.
        minutes: Stop after this much training time.
        set: KEY=VALUE for any model or training setting; repeat it for several.
        seed: Decides the initial weights and the order of the data.
        save_every: Steps between checkpoints; by default one every two minutes.
        resume: Continue the run in the output folder from its last checkpoint.
        overwrite: Replace the earlier work in the output folder.
        track: An Accelerate tracker to log to, such as tensorboard; or, in pretraining, minimal pairs to score on
            the way.
        source_column: In a table of pairs, the column that the model reads; by default `source`.
        target_column: In a table of pairs, the column that it writes; by default `target`.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        column: For the task classify: the column of the texts.
        label_column: For the task classify: the column of the labels.
        lora: Train only a small, low-rank addition to each matrix. It saves the merged model, and the addition in
            adapter/.
    """

def generate(
    model: ModelSource,
    prompt: str = "",
    *,
    stream: Stream | None = None,
    logits_processor: LogitsProcessor | Iterable[LogitsProcessor] | None = None,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    max_new_tokens: int | None = None,
    min_new_tokens: int = 0,
    temperature: float = 1.0,
    top_k: int = 0,
    top_p: float = 1.0,
    min_p: float = 0.0,
    sampler: str | None = None,
    greedy: bool = False,
    beams: int = 1,
    seed: int | None = None,
    paragraphs: int | None = None,
    samples: int = 1,
) -> Generation | Generations:
    """Continue a prompt with any causal model. An encoder-decoder takes it as its source.

    With `samples` above 1, the result is a list. `stream` receives the new text piece by piece, and before each
            later
    sample a rule and the prompt. `logits_processor` is one of transformers' logits processors, a function
    (input_ids, scores) -> scores, or a list of them. They act before the temperature.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        max_new_tokens: Stop after this many tokens; by default 100. With --paragraphs it holds for each, and is
            1,000 by default.
        min_new_tokens: Forbid the end of the text until this many tokens.
        temperature: Divides the logits: below 1 is safer, above 1 wilder, and 0 is greedy.
        top_k: Sample among the k likeliest tokens; 0 keeps all.
        top_p: Sample among the likeliest tokens that together reach this probability.
        min_p: Sample among the tokens that have at least this share of the likeliest one's probability.
        sampler: One more rule, applied after the others: typical, eta, or a part of your own.
        greedy: Always take the likeliest token.
        beams: Above 1, search for the likeliest text with this many beams. A search with one beam is `greedy`.
        seed: Makes sampling repeatable.
        paragraphs: Go on past the end of a document, until there are this many.
        samples: Write this many texts from the same prompt.
    """

def influence(
    model: ModelSource,
    prompt: str,
    *,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
) -> Influence:
    """Take each token out in turn, and see what becomes of the likeliest next token. It works on any causal model.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
    """

def launch_demo(
    models: Location | Iterable[Location] = (),
    *,
    corpus: Source | None = None,
    words: Source | None = None,
    port: int | None = None,
    block: bool = True,
    sample_by: Literal["line", "paragraph", "document"] | None = None,
    encoding: str | None = None,
    column: str = "text",
    max_bytes: int | None = None,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    pretrained: bool = False,
    share: bool = False,
    no_starters: bool = False,
) -> gr.Blocks:
    """Serve the demo, on loopback unless GRADIO_SERVER_NAME says otherwise.

    `models` join the starter models, which are trained once on `corpus`, or else on a toy grammar. Correction takes
    its candidates from `words`, or else from that corpus.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        sample_by: Take a text file as it is, with this for one document. By default a book is read by paragraphs
            and stanzas.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        column: The text column of a table or a dataset.
        max_bytes: Read only this many bytes of the corpus's text, and stream a Hub dataset. --valid and --test are
            read whole.
        pretrained: Add three models from the Hub, 1.2 GB in all: SmolLM2 to chat, T5 to translate, and a
            multilingual BERT.
        share: Also open a public link, which asks for a generated password. A hosted notebook such as Colab always
            gets one.
        no_starters: Leave out the starter models.
    """

def load(
    model: ModelSource,
    *,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
) -> LanguageModel:
    """Load a folder or a Hub id, in float32 and eval mode. A (model, tokenizer) pair is taken as it is.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
    """

def mix(
    models: Sequence[ModelSource],
    *,
    valid: Source,
    out: Location,
    sample_by: Literal["line", "paragraph", "document"] | None = None,
    encoding: str | None = None,
    column: str = "text",
    max_bytes: int | None = None,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    batch_size: int = 32,
    overwrite: bool = False,
) -> Mixed:
    """Save in `out` one model that averages the probabilities of `models`, with weights fitted on `valid`.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        batch_size: The most texts scored at once. It does not change the result.
        sample_by: Take a text file as it is, with this for one document. By default a book is read by paragraphs
            and stanzas.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        column: The text column of a table or a dataset.
        max_bytes: Read only this many bytes of the corpus's text, and stream a Hub dataset. --valid and --test are
            read whole.
        overwrite: Replace the earlier work in the output folder.
    """

def next_tokens(
    model: ModelSource,
    prompt: str = "",
    *,
    count: int = 10,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    max_new_tokens: int = 100,
    min_new_tokens: int = 0,
    temperature: float = 1.0,
    top_k: int = 0,
    top_p: float = 1.0,
    min_p: float = 0.0,
    sampler: str | None = None,
    greedy: bool = False,
    beams: int = 1,
    seed: int | None = None,
) -> Candidates:
    """The likeliest next tokens, before and after the sampling settings.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        max_new_tokens: Stop after this many tokens.
        min_new_tokens: Forbid the end of the text until this many tokens.
        temperature: Divides the logits: below 1 is safer, above 1 wilder, and 0 is greedy.
        top_k: Sample among the k likeliest tokens; 0 keeps all.
        top_p: Sample among the likeliest tokens that together reach this probability.
        min_p: Sample among the tokens that have at least this share of the likeliest one's probability.
        sampler: One more rule, applied after the others: typical, eta, or a part of your own.
        greedy: Always take the likeliest token.
        beams: Above 1, search for the likeliest text with this many beams. A search with one beam is `greedy`.
        seed: Makes sampling repeatable.
    """

def overlap(
    corpus: Source,
    texts: str | Iterable[str],
    *,
    sample_by: Literal["line", "paragraph", "document"] | None = None,
    encoding: str | None = None,
    column: str = "text",
    max_bytes: int | None = None,
) -> Overlaps:
    """For each text, its longest passage that stands in the corpus, and the share of its words that are copied.

    A word is what stands between spaces, whatever its case, the punctuation around it and its Unicode variants.

    Options:
        sample_by: Take a text file as it is, with this for one document. By default a book is read by paragraphs
            and stanzas.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        column: The text column of a table or a dataset.
        max_bytes: Read only this many bytes of the corpus's text, and stream a Hub dataset. --valid and --test are
            read whole.
    """

def pairs(
    model: ModelSource,
    data: PairsSource,
    *,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    batch_size: int = 32,
    prose: bool | None = None,
    no_eos: bool = False,
    sample: int | None = None,
    seed: int = 0,
    encoding: str | None = None,
    good_column: str | None = None,
    bad_column: str | None = None,
    phenomenon_column: str | None = None,
) -> PairsResult:
    """Accuracy on minimal pairs: files, folders, (good, bad) tuples, or a DataFrame or a Dataset.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        batch_size: The most texts scored at once. It does not change the result.
        prose: First write pre-tokenized sentences as prose: elisions joined, a capital, a full stop. On for
            corpus:clams-fr.
        no_eos: Leave out the probability that the sentence ends where it does.
        sample: Score only this many pairs of each phenomenon.
        seed: Decides the sample.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        good_column: The column of the acceptable sentences, if it has no known name such as good.
        bad_column: The column of the unacceptable sentences, if it has no known name such as bad.
        phenomenon_column: The column that groups the pairs, if it has no known name such as phenomenon.
    """

def position_table(
    source: ModelSource = "sinusoidal",
    *,
    length: int = 64,
    width: int = 64,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
) -> PositionTable:
    """`source` is a Transformer, or the name of an encoding, which is then `width` wide.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
    """

def probe_bias(
    model: ModelSource,
    first: str,
    second: str,
    completions: Sequence[str] = (),
    *,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
) -> Leanings:
    """How two prompts that differ in one respect favour each completion; by default, the likeliest next words.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
    """

def replay_merges(
    corpus: Source,
    *,
    merges: int = 10,
    sample_by: Literal["line", "paragraph", "document"] | None = None,
    encoding: str | None = None,
    column: str = "text",
    max_bytes: int | None = None,
    tokenizer: Location | None = None,
    vocab_size: int | None = None,
    normalize: bool | None = None,
) -> Merges:
    """BPE's first merges on a corpus, with the pair counts.

    Options:
        sample_by: Take a text file as it is, with this for one document. By default a book is read by paragraphs
            and stanzas.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        column: The text column of a table or a dataset.
        max_bytes: Read only this many bytes of the corpus's text, and stream a Hub dataset. --valid and --test are
            read whole.
        tokenizer: char, word, whitespace, bpe, or a model whose tokenizer to reuse. By default bpe; word for
            Word2Vec.
        vocab_size: The most tokens in the vocabulary, special ones included.
        normalize: Read every apostrophe as a straight one. By default only rare variants are folded; --no-normalize
            folds none.
    """

def rescore(
    model: ModelSource,
    file: Location,
    *,
    valid: Location | None = None,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    batch_size: int = 32,
    weight: float | None = None,
    length_bonus: float | None = None,
    encoding: str | None = None,
    id_column: str | None = None,
    hypothesis_column: str | None = None,
    score_column: str | None = None,
    reference_column: str | None = None,
) -> Rescoring:
    """Rerank the lists of `file`, with the weights tuned on `valid`.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        batch_size: The most texts scored at once. It does not change the result.
        weight: Of the model's log-probability. By default it is tuned on --valid, or else 1.
        length_bonus: For each word. By default it is tuned on --valid, or else 0.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        id_column: The column that says which list a row belongs to, if it has no known name such as id.
        hypothesis_column: The column of the hypotheses, if it has no known name such as hypothesis.
        score_column: The column of their own scores, where higher is better, if it has no known name such as score.
        reference_column: The column of the right texts, if it has no known name such as reference.
    """

def sample_masked(
    model: ModelSource,
    prompt: str = "",
    *,
    length: int = 12,
    seed: int | None = None,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
) -> Drafts:
    """The text after each of `length` masks is filled, left to right.

    It comes out poor: the length is fixed beforehand, and the model never learnt from a text that is mostly masks.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
    """

def score(
    model: Models,
    texts: Union[str, Iterable[str], DataFrame],
    *,
    column: str = "text",
    context_column: str | None = None,
    by: Unit = "word",
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    batch_size: int = 32,
    context: str = "",
    separator: str = " ",
    no_eos: bool = False,
    no_entropy: bool = False,
) -> Union[TextScores, DataFrame]:
    """Score each text alone, or after a context. With a list of models, each scores all the texts in turn.

    Of a table, the texts are those of `column`. A DataFrame comes back as one, with all its own columns, and a row
            for
    each sentence, word or token, as `by` says. A word is what stands between spaces.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        batch_size: The most texts scored at once. It does not change the result.
        context: What comes before each text. It is read, and not scored. For a translator, it is the source.
        separator: What goes between the context and a text, unless one of them has a space there already.
        no_eos: Leave out the probability that the text ends where it does.
        no_entropy: Leave out entropy and rank. An n-gram of words is then much quicker.
    """

def size(
    name: Location | None = None,
    *,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    model: str = "causal",
    preset: str = "small",
    vocab_size: int | None = None,
    set: Location | Sequence[Location] | Mapping[str, object] = (),
    trust_remote_code: bool = False,
) -> Size:
    """`name` is a folder, a Hub id, or a row of the lecture's table such as gpt-3. Without one, it sizes a preset.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        model: The family, when no model is named.
        preset: Its preset.
        vocab_size: The number of tokens.
        set: KEY=VALUE for any model or training setting, such as batch_size.
        trust_remote_code: Run the code of the author's own parts that comes with a model.
    """

def trace(
    model: ModelSource,
    text: str,
    *,
    heads_off: Iterable[Head] = (),
    count: int = 5,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
) -> Trace:
    """Follow a text through a causal Transformer, with the `count` tokens that each layer would predict.

    `heads_off` holds (layer, head) pairs, counted from 1, whose output is set to zero. The model is left as it is.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
    """

def train(
    corpus: PairSource,
    *,
    out: Location,
    valid: PairSource | None = None,
    target: Source | None = None,
    valid_target: Source | None = None,
    from_: ModelSource | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    sample_by: Literal["line", "paragraph", "document"] | None = None,
    encoding: str | None = None,
    column: str = "text",
    max_bytes: int | None = None,
    tokenizer: Location | None = None,
    vocab_size: int | None = None,
    normalize: bool | None = None,
    source_column: str | None = None,
    target_column: str | None = None,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
    steps: int | None = None,
    epochs: float | None = None,
    minutes: float | None = None,
    set: Location | Sequence[Location] | Mapping[str, object] = (),
    seed: int = 0,
    save_every: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    track: Location | Sequence[Location] | Mapping[str, object] = (),
    preset: str | None = None,
    tokens: int | None = None,
    words: int | None = None,
    memory: str | None = None,
    track_sample: int | None = None,
    track_prose: bool | None = None,
    model: str = "causal",
    keep_every: int | Literal["log"] | None = None,
    push: str | None = None,
    public: bool = False,
    private: bool = False,
) -> TrainResult:
    """Train a model and save it in `out`.

    `valid` is a corpus, "none" to train on everything, or None to hold out a part of `corpus`. For pairs in two
    line-aligned files, `target` and `valid_target` are the second ones. `from_` is a model whose pretraining goes
            on.
    Each of the `callbacks` gets a snapshot of the run at each validation, and may return metrics to log.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        steps: Stop after this many optimiser steps.
        epochs: Stop after this many passes over the data.
        minutes: Stop after this much training time.
        set: KEY=VALUE for any model or training setting; repeat it for several.
        seed: Decides the initial weights and the order of the data.
        save_every: Steps between checkpoints; by default one every two minutes.
        resume: Continue the run in the output folder from its last checkpoint.
        overwrite: Replace the earlier work in the output folder.
        track: An Accelerate tracker to log to, such as tensorboard; or, in pretraining, minimal pairs to score on
            the way.
        source_column: In a table of pairs, the column that the model reads; by default `source`.
        target_column: In a table of pairs, the column that it writes; by default `target`.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        sample_by: Take a text file as it is, with this for one document. By default a book is read by paragraphs
            and stanzas.
        column: The text column of a table or a dataset.
        max_bytes: Read only this many bytes of the corpus's text, and stream a Hub dataset. --valid and --test are
            read whole.
        tokenizer: char, word, whitespace, bpe, or a model whose tokenizer to reuse. By default bpe; word for
            Word2Vec.
        vocab_size: The most tokens in the vocabulary, special ones included.
        normalize: Read every apostrophe as a straight one. By default only rare variants are folded; --no-normalize
            folds none.
        preset: A size from tiny to large, speedrun, gpt2-124m, llama or t5. By default, what suits the text and the
            budget.
        tokens: Stop after reading this many tokens.
        words: Stop after reading this many words, as white space parts them.
        memory: The most memory to use, such as 2GB. N-grams are counted within it, and a larger network is refused.
        track_sample: Score only this many of the tracked pairs of each phenomenon.
        track_prose: First write the tracked pairs as prose, as pairs --prose does.
        model: The family of model: ngram, word2vec, rnn, causal, masked, seq2seq or rnn-seq2seq.
        keep_every: Keep a model that loads every so many steps; with log, at steps 1, 2, 4, 8 and so on.
        push: Publish the trained model on the Hub, as owner/name.
        public: Let that repository be public.
        private: Keep it private, as it is by default.
    """

def train_tokenizer(
    corpus: Source,
    *,
    out: Location | None = None,
    overwrite: bool = False,
    trust_remote_code: bool = False,
    sample_by: Literal["line", "paragraph", "document"] | None = None,
    encoding: str | None = None,
    column: str = "text",
    max_bytes: int | None = None,
    tokenizer: Location | None = None,
    vocab_size: int | None = None,
    normalize: bool | None = None,
) -> PreTrainedTokenizerBase:
    """Learn a tokenizer, and save it if there is an `out`.

    Options:
        sample_by: Take a text file as it is, with this for one document. By default a book is read by paragraphs
            and stanzas.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        column: The text column of a table or a dataset.
        max_bytes: Read only this many bytes of the corpus's text, and stream a Hub dataset. --valid and --test are
            read whole.
        tokenizer: char, word, whitespace, bpe, or a model whose tokenizer to reuse. By default bpe; word for
            Word2Vec.
        vocab_size: The most tokens in the vocabulary, special ones included.
        normalize: Read every apostrophe as a straight one. By default only rare variants are folded; --no-normalize
            folds none.
    """

def translate(
    model: ModelSource,
    texts: str | Iterable[str] = (),
    *,
    file: Location | None = None,
    reference: Location | Iterable[str] | None = None,
    prefix: str = "",
    beams: int = 1,
    length_penalty: float = 1.0,
    max_new_tokens: int | None = None,
    batch_size: int = 256,
    source_column: str | None = None,
    target_column: str | None = None,
    encoding: str | None = None,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
) -> Translation:
    """Translate `texts`, then the lines of `file`, with an encoder-decoder or a causal model that has learnt pairs.

    Each text gets one translation, on one line, and a blank text a blank one. `reference` is a file or a list, with
    the right translation of each.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
        source_column: In a table of pairs, the column that the model reads; by default `source`.
        target_column: In a table of pairs, the column that it writes; by default `target`.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        prefix: What goes before each source, such as T5's "translate English to French:".
        beams: Above 1, search for the likeliest translation with this many beams.
        length_penalty: A beam's log-probability is divided by its length to this power, so more favours longer
            translations.
        max_new_tokens: Stop a translation after this many tokens; by default a little over twice its source.
        batch_size: The most texts translated at once. It does not change the result.
    """

def word_vectors(
    model: ModelSource | WordVectors,
    *,
    plugin: Location | Sequence[Location] | Mapping[str, object] = (),
    device: str | None = None,
    threads: int | None = None,
    trust_remote_code: bool = False,
) -> WordVectors:
    """The vectors of a model, ready for questions.

    Options:
        plugin: A Python file that defines parts of your own, to import first; repeat it for several.
        device: cpu, cuda or mps; by default the best one present for the model.
        threads: How many threads compute on the CPU; by default one for each available core.
        trust_remote_code: Run the code that comes with a model: one of an unknown type, or one with its author's
            own parts.
    """
