"""Tiny models of other people's architectures, made from configs, with tokenizers in the styles that they ship."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from tests.support.helpers import SENTENCES

TEXTS = [*SENTENCES[:200], *["The well-known cat didn't sleep. Hello there. User: Bot: [INST] [/INST] a 0?"] * 20]
CONTEXT = 96

SPEAKERS = (  # no special token at all
    "{% for m in messages %}{{ 'Bot' if m['role'] == 'assistant' else 'User' }}: {{ m['content'] }}\n\n{% endfor %}"
    "{% if add_generation_prompt %}Bot:{% endif %}"
)
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m['role'] }}\n{{ m['content'] }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
INST = (  # it trims the messages, and has a space between a reply and EOS
    "{% for m in messages %}{% if m['role'] == 'user' %}{{ bos_token }}[INST] {{ m['content'] | trim }} [/INST]"
    "{% else %} {{ m['content'] | trim }} {{ eos_token }}{% endif %}{% endfor %}"
)


def _wrapped(backend, frame=None, **settings):
    if frame:
        special = [(token, backend.token_to_id(token)) for token in frame.split() if token != "$A"]
        backend.post_processor = processors.TemplateProcessing(single=frame, special_tokens=special)
    return transformers.TokenizersBackend(tokenizer_object=backend, **settings)


def byte_level(special, frame=None, **settings):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.post_processor = processors.ByteLevel(trim_offsets=True)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=440, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(TEXTS, trainer)
    return _wrapped(backend, frame, **settings)


def sentencepiece(legacy, frame=None, **settings):
    """Both styles put a space before a text. The legacy one, Llama 2's, does so even if the text starts with one."""
    backend = Tokenizer(models.BPE(unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    backend.decoder = decoders.Metaspace(prepend_scheme="first")
    special = ["<unk>", "<s>", "</s>", "<pad>", "<mask>"]
    trainer = trainers.BpeTrainer(vocab_size=256, special_tokens=special, initial_alphabet=["\n"], show_progress=False)
    backend.train_from_iterator(TEXTS, trainer)
    if legacy:
        backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        backend.pre_tokenizer = None
    return _wrapped(backend, frame, unk_token="<unk>", eos_token="</s>", **settings)


def wordpiece():
    splitter = pre_tokenizers.BertPreTokenizer()
    words = sorted({word for text in TEXTS for word, _ in splitter.pre_tokenize_str(text)} - {"mangent", "known"})
    letters = sorted({letter for word in words for letter in word})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *letters, *(f"##{letter}" for letter in letters)]
    vocabulary = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
    return transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False)


def _chatml(**settings):
    return byte_level(["<|endoftext|>", "<|im_start|>", "<|im_end|>"], chat_template=CHATML, **settings)


def _like_roberta():
    names = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "mask_token": "<mask>"}
    return byte_level(list(names.values()), "<s> $A </s>", **names)


# name -> (the model's class, how to make its tokenizer, what else its config needs)
STOCK = {
    "gpt2": ("GPT2LMHeadModel", lambda: byte_level(["<eos>"], eos_token="<eos>", chat_template=SPEAKERS), {}),
    "opt": (
        "OPTForCausalLM",
        lambda: _chatml(bos_token="<|endoftext|>", eos_token="<|endoftext|>", pad_token="<|endoftext|>"),
        {"ffn_dim": 32, "word_embed_proj_dim": 16, "init_std": 0.3, "vocab_size": 448},  # with spare rows
    ),
    "smollm": ("LlamaForCausalLM", lambda: _chatml(bos_token="<|im_start|>", eos_token="<|im_end|>"), {}),
    "llama": ("LlamaForCausalLM", lambda: sentencepiece(True, "<s> $A", bos_token="<s>", chat_template=INST), {}),
    "neox": ("GPTNeoXForCausalLM", lambda: sentencepiece(False), {}),
    "bert-decoder": ("BertLMHeadModel", wordpiece, {"is_decoder": True}),
    "bert": ("BertForMaskedLM", wordpiece, {}),
    "roberta": ("RobertaForMaskedLM", _like_roberta, {"max_position_embeddings": CONTEXT + 2}),
    "xlm-roberta": (
        "XLMRobertaForMaskedLM",
        lambda: sentencepiece(False, "<s> $A </s>", bos_token="<s>", pad_token="<pad>", mask_token="<mask>"),
        {"max_position_embeddings": CONTEXT + 4},  # its padding has the id 3
    ),
}
MASKED = [name for name, (model_class, _, _) in STOCK.items() if model_class.endswith("ForMaskedLM")]
CAUSAL = [name for name in STOCK if name not in MASKED]


def stock_pair(name):
    """A model with large random weights, so that its predictions depend on every token; and its tokenizer."""
    class_name, make_tokenizer, settings = STOCK[name]
    tokenizer = make_tokenizer()
    model_class = getattr(transformers, class_name)
    shape = {
        "vocab_size": len(tokenizer),
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": CONTEXT,
        "initializer_range": 0.3,
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": tokenizer.pad_token_id,
    }
    torch.manual_seed(0)
    return model_class(model_class.config_class(**shape | settings)).eval(), tokenizer


def save_pair(model, tokenizer, folder):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
