# The public interface. `__init__.py` reads this file, and imports each name on first use.
from .errors import UserError as UserError
from .evaluation.likelihood import evaluate as evaluate
from .evaluation.word_vectors import analogies as analogies
from .evaluation.word_vectors import word_similarity as word_similarity
from .formats.convert import export_model as export_model
from .formats.convert import import_model as import_model
from .inference.decoding import generate as generate
from .inference.loading import LanguageModel as LanguageModel
from .inference.loading import load as load
from .inference.ngram_paths import backoff_paths as backoff_paths
from .inference.vectors import word_vectors as word_vectors
from .tasks.compare import compare as compare
from .tasks.size import lecture_sizes as lecture_sizes
from .tasks.size import size as size
from .tasks.tokenizer import replay_merges as replay_merges
from .tasks.tokenizer import tokenize as tokenize
from .tasks.tokenizer import train_tokenizer as train_tokenizer
from .training.pretrain import train as train

__version__: str
