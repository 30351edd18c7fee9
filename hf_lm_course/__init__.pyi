# The public interface. `__init__.py` reads this file, and imports each name on first use.
from .errors import UserError as UserError
from .evaluation.likelihood import evaluate as evaluate
from .evaluation.pairs import pairs as pairs
from .evaluation.word_vectors import analogies as analogies
from .evaluation.word_vectors import word_similarity as word_similarity
from .formats.convert import export_model as export_model
from .formats.convert import import_model as import_model
from .inference.chat import chat as chat
from .inference.decoding import generate as generate
from .inference.explain_decoding import beam_tree as beam_tree
from .inference.explain_decoding import exhaustive_search as exhaustive_search
from .inference.explain_decoding import fill_mask as fill_mask
from .inference.explain_decoding import next_tokens as next_tokens
from .inference.explain_decoding import sample_masked as sample_masked
from .inference.explain_model import attention as attention
from .inference.explain_model import influence as influence
from .inference.explain_model import position_table as position_table
from .inference.explain_model import probe_bias as probe_bias
from .inference.loading import LanguageModel as LanguageModel
from .inference.loading import load as load
from .inference.ngram_paths import backoff_paths as backoff_paths
from .inference.surprisal import score as score
from .inference.vectors import word_vectors as word_vectors
from .tasks.compare import compare as compare
from .tasks.correct import correct as correct
from .tasks.finetuning.finetune import finetune as finetune
from .tasks.rescore import rescore as rescore
from .tasks.size import lecture_sizes as lecture_sizes
from .tasks.size import size as size
from .tasks.tokenizer import replay_merges as replay_merges
from .tasks.tokenizer import tokenize as tokenize
from .tasks.tokenizer import train_tokenizer as train_tokenizer
from .tasks.word_list import WordList as WordList
from .training.pretrain import train as train

__version__: str
