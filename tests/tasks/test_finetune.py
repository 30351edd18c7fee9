import io
import json
import shutil

import pytest
import torch
import transformers

import hf_lm_course
from hf_lm_course import UserError, finetune
from hf_lm_course.corpus.conllu import read_conllu
from hf_lm_course.corpus.samples import tagged_sentences
from hf_lm_course.models.losses import IGNORE
from hf_lm_course.options import FinetuneOptions
from hf_lm_course.tasks.finetuning.answering import Chat, Complete
from hf_lm_course.tasks.finetuning.files import AllFiles, Files
from hf_lm_course.tasks.finetuning.labelling import Classify
from hf_lm_course.training.run import Run
from hf_lm_course.training.workspace import Workspace
from tests.support.helpers import SENTENCES, shared_data, write

ANSWERS = {"Le renard": "poule", "La vache": "herbe", "La poule": "graine"}


def conllu_line(number, form, tag, misc="_"):
    return f"{number}\t{form}\t_\t{tag}\t_\t_\t_\t_\t_\t{misc}\n"


def conllu(sentences):
    lines = []
    for words in sentences:
        for number, (word, tag) in enumerate(words, 1):
            is_glued = word.endswith("'") or number == len(words) - 1
            lines.append(conllu_line(number, word, tag, "SpaceAfter=No" if is_glued else "_"))
        lines.append("\n")
    return "".join(lines)


def exchange(question, answer, **more):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer, **more}]


def write_dialogues(folder, dialogues):
    return write(folder, "chat.jsonl", "".join(json.dumps({"messages": messages}) + "\n" for messages in dialogues))


MULTIWORD = "# text = du pain\n" + "".join(
    conllu_line(*line)
    for line in [("1-2", "du", "_"), (1, "de", "ADP"), (2, "le", "DET"), ("2.1", "x", "_"), (3, "pain", "NOUN")]
)


def test_multiword_tokens(tmp_path):
    messy = "\ufeff" + (MULTIWORD * 2).replace("\n", "\r\n\r\n").strip()
    assert (
        list(read_conllu(write(tmp_path, "a.conllu", messy))) == [[("du", "ADP+DET", True), ("pain", "NOUN", True)]] * 2
    )
    for content, message in [
        (MULTIWORD[:-9], "line 6.*cut"),
        ("".join(MULTIWORD.splitlines(True)[:3]), "inside a multiword"),
    ]:
        with pytest.raises(UserError, match=message):
            list(read_conllu(write(tmp_path, "b.conllu", content)))
    assert len(list(read_conllu(shared_data("sequoia/test.conllu.xz")))) == 456


def test_tag(trained, tmp_path):
    sentences = list(tagged_sentences(400))
    too_long = sum(sentences[:4], [])
    data = write(tmp_path, "a.conllu", conllu(sentences))
    test = write(tmp_path, "t.conllu", conllu([*sentences[:80], too_long]) + MULTIWORD)
    result = finetune(trained("masked"), data, task="tag", out=tmp_path / "m", test=test, steps=60)
    assert 0.9 < result.metrics["accuracy"] < 1
    assert result.notes["counted as wrong, as training never saw the label 'ADP+DET'"] == 1
    assert any("split in two" in note for note in result.notes)
    tags = transformers.pipeline("token-classification", tmp_path / "m")("Le renard mange l'herbe.")
    assert [tag["entity"] for tag in tags] == ["DET", "NOUN", "VERB", "DET", "DET", "NOUN", "PUNCT"]


@pytest.mark.parametrize("family", ["causal", "masked"])
def test_classify(trained, tmp_path, cli, family):
    rows = [f"{text};{'plural' if text[2] == 's' else 'singular'}" for text in SENTENCES[:400]]
    data = write(tmp_path, "a.csv", "\r\n".join(["Text;Label", *rows, " ;plural", "Le roi " * 30 + ";singular"]))
    result = json.loads(
        cli("finetune", trained(family), data, "--task", "classify", "--out", tmp_path / "m", "--steps", 150, "--json")
    )
    assert result["metrics"]["accuracy"] > 0.9
    assert result["notes"] == {"skipped, with an empty text or label": 1, "cut to the model's 32 tokens": 1}
    found = transformers.pipeline("text-classification", tmp_path / "m")(
        ["Les rois mangent des pommes.", "Le roi mange une pomme."]
    )
    assert [each["label"] for each in found] == ["plural", "singular"]


@pytest.mark.parametrize("family", ["causal", "rnn"])
def test_complete(trained, tmp_path, family):
    data = write(
        tmp_path,
        "a.tsv",
        "who\twhat\n" + "".join(f"{a}\t{b}\n" for a, b in ANSWERS.items()) * 20 + "roi " * 300 + "\tpain\n",
    )
    result = finetune(
        trained(family),
        data,
        task="complete",
        out=tmp_path / "m",
        steps=200,
        source_column="who",
        target_column="what",
        test=write(tmp_path, "t.csv", "what,who\nherbe,La vache"),
    )
    assert result.metrics["chrf"] == 100 > result.metrics["copy_chrf"]
    assert list(result.notes.values()) == [1]
    assert hf_lm_course.generate(tmp_path / "m", "La poule", greedy=True).completion == "graine"
    pipe = transformers.pipeline("text-generation", tmp_path / "m")
    assert pipe("Le renard", do_sample=False, return_full_text=False)[0]["generated_text"] == "poule"


def test_chat(trained, tmp_path, cli, monkeypatch):
    dialogues = [exchange(question, answer) for question, answer in ANSWERS.items()]
    data = write_dialogues(tmp_path, [*dialogues, sum(dialogues, [])] * 10)
    metrics = finetune(
        trained("causal"), data, task="chat", valid=data, out=tmp_path / "m", steps=120, set={"learning_rate": 0.01}
    ).metrics
    assert metrics["loss"] < metrics["loss_before"] / 4
    assert metrics["stop_rate"] == 1
    assert (
        transformers.pipeline("text-generation", tmp_path / "m")(dialogues[1][:1], do_sample=False)[0]["generated_text"]
        == dialogues[1]
    )
    monkeypatch.setattr("sys.stdin", io.StringIO("La vache\n\n" + "roi " * 99 + "\nLa poule\nLe renard\n"))
    assert cli("chat", tmp_path / "m", "--greedy").split() == ["herbe", "graine", "poule"]


@pytest.mark.parametrize("ending", [" {{ eos_token }}", "<|end_header_id|>"])
def test_a_tuned_model_gives_the_reply_of_weight_1_and_stops(trained, tmp_path, ending):
    """One template has a space before EOS, and the other ends a reply with some other special token."""
    base = hf_lm_course.load(trained("causal"))
    base.tokenizer.chat_template = (
        "{{ bos_token }}{% for message in messages %}{{ message['content'] }}"
        "{% if message['role'] == 'user' %}:{% else %}" + ending + "{% endif %}{% endfor %}"
    )
    wrong_then_right = exchange("La vache", "poule", weight=0) + exchange("Le roi", "pomme", weight=1)
    data = write_dialogues(tmp_path, [wrong_then_right] * 9 + [exchange("La vache", "herbe")] * 3)
    finetune(base, data, task="chat", out=tmp_path / "m", valid="none", steps=100, set={"learning_rate": 0.01})

    reply = hf_lm_course.chat(tmp_path / "m", greedy=True).reply("La vache")
    assert reply.text == "herbe"
    assert reply.finished
    pipe = transformers.pipeline("text-generation", tmp_path / "m")
    answered = pipe([{"role": "user", "content": "La vache"}], do_sample=False, max_new_tokens=20)
    assert answered[0]["generated_text"][-1]["content"].strip() == "herbe"


def test_a_weight_that_is_neither_0_nor_1_is_refused(trained, tmp_path):
    data = write_dialogues(tmp_path, [exchange("La vache", "herbe", weight=0.5)])
    with pytest.raises(UserError, match="line 1: a weight is 1"):
        finetune(trained("causal"), data, task="chat", out=tmp_path / "m")


def task_for(task_class, model, folder):
    files = AllFiles(*[Files(None, None)] * 3)
    return task_class(model, files, FinetuneOptions(), Run(Workspace(folder, folder), resume=False, writes=False))


def test_the_columns_of_a_pair_go_by_their_names_not_their_order(trained, tmp_path):
    data = write(tmp_path, "a.csv", "answer,question\nherbe,La vache\n")
    task = task_for(Complete, trained("causal"), tmp_path)
    assert list(task.read(data)) == [("La vache", "herbe")]
    assert list(task.read(write(tmp_path, "train.tsv", "en\tfr\nfox\trenard\n"))) == [("fox", "renard")]
    assert list(task.read(write(tmp_path, "test.tsv", "fr\ten\nvache\tcow\n"))) == [("cow", "vache")]


def test_labels_from_pandas_make_no_extra_class_and_an_old_head_leaves_nothing(trained, tmp_path):
    base = hf_lm_course.load(trained("masked"))
    multi_label = transformers.AutoModelForSequenceClassification.from_pretrained(
        trained("masked"), num_labels=5, problem_type="multi_label_classification"
    )
    lines = [f'{{"text": "Le roi", "label": {label}}}\n' for label in ("1", "1.0", "0", "NaN", "null")]
    data = write(tmp_path, "a.jsonl", "".join(lines))
    result = finetune((multi_label, base.tokenizer), data, task="classify", out=tmp_path / "m", steps=2)
    assert result.notes == {"skipped, with an empty text or label": 2}
    scores = transformers.pipeline("text-classification", tmp_path / "m")("Le roi", top_k=None)
    assert sorted(each["label"] for each in scores) == ["0", "1"]
    assert sum(each["score"] for each in scores) == pytest.approx(1, abs=1e-6)


def test_labels_that_look_alike_get_a_note(trained, tmp_path, caplog):
    data = write(tmp_path, "a.csv", "text,label\nLe roi,pos\nLa reine,Pos.\nLe loup,neg\n")
    finetune(trained("causal"), data, task="classify", out=tmp_path / "m", steps=1)
    assert "both the labels 'Pos.' and 'pos'" in caplog.text


def tune(base, folder, **options):
    data = write(folder, "pairs.csv", "source,target\nLe roi,La reine\n")
    return finetune(base, data, task="complete", out=folder / "tuned", **options)


def test_a_base_model_is_known_by_its_content_not_its_name(trained, tmp_path):
    base = shutil.copytree(trained("causal"), tmp_path / "base")
    tune(base, tmp_path, steps=2)
    assert tune(base.rename(tmp_path / "renamed"), tmp_path, steps=3, resume=True).resumed_from_step == 2

    other_weights = hf_lm_course.load(trained("causal"))
    with torch.no_grad():
        other_weights.model.get_input_embeddings().weight[5, 0] += 1
    other_config = hf_lm_course.load(trained("causal"))
    other_config.model.config.rope_theta = 7.0
    other_tokenizer = hf_lm_course.load(trained("causal"))
    other_tokenizer.tokenizer.add_tokens(["Le roi"])
    for other, message in [(other_weights, "weights"), (other_config, "rope_theta"), (other_tokenizer, "tokenizer")]:
        with pytest.raises(UserError, match=f"Cannot resume.*{message}"):
            tune((other.model, other.tokenizer), tmp_path, steps=4, resume=True)


def test_a_fine_tuning_that_knows_its_base_by_name_only_resumes(trained, tmp_path):
    """Its identity had the base model's name, and the hash that is written out here for the one pair."""
    tune(trained("causal"), tmp_path, steps=2)
    path = tmp_path / "tuned" / "run.json"
    record = json.loads(path.read_text(encoding="utf-8"))
    record["identity"] = {"task": "complete", "model": "causal", "seed": 0, "data": "7c7badb20322"}
    path.write_text(json.dumps(record), encoding="utf-8")
    (tmp_path / "tuned" / ".hf_lm_course.json").unlink()
    assert tune(trained("causal"), tmp_path, steps=3, resume=True).resumed_from_step == 2


def test_only_the_answers_are_learnt_and_special_tokens_stay_text(trained, tmp_path):
    base = hf_lm_course.load(trained("rnn"))
    turns = [
        ("system", "roi"),
        ("user", "<|end_of_text|>"),
        ("assistant", "poule"),
        ("user", "vache"),
        ("assistant", "herbe"),
    ]
    (chat,) = task_for(Chat, base, tmp_path).examples([{"role": role, "content": content} for role, content in turns])
    (complete,) = task_for(Complete, base, tmp_path).examples(("vache", "herbe"))
    learnt = [
        base.tokenizer.decode([target for target in example.targets if target != IGNORE])
        for example in (chat, complete)
    ]
    assert learnt == ["poule<|end_of_text|>herbe<|end_of_text|>", "herbe<|end_of_text|>"]
    assert chat.ids.count(base.tokenizer.eos_token_id) == 4


def test_history_is_trimmed_to_the_context(trained):
    conversation = hf_lm_course.chat(trained("causal"), max_new_tokens=3, seed=0)
    for _ in range(4):
        conversation.reply("La vache")
    prompt = conversation.prompt([*conversation.messages, {"role": "user", "content": "Le roi"}])
    assert (len(conversation.messages), len(prompt) <= 32, prompt[0]) == (8, True, 2)
    assert "Le roi" in conversation.loaded.tokenizer.decode(prompt)
    roomy = hf_lm_course.chat(trained("rnn"), max_new_tokens=3)
    assert roomy.loaded.tokenizer.decode(roomy.prompt(conversation.messages[:7])).count("La vache") >= 4


def test_a_model_that_completes_stays_one_when_exported_and_cannot_learn_to_chat(corpus, tmp_path):
    hf_lm_course.train(corpus, out=tmp_path / "base", preset="llama", steps=1, valid="none", set={"hidden_size": 16})
    data = write(tmp_path, "a.csv", "source,target\nLe roi,La reine\n")
    finetune(tmp_path / "base", data, task="complete", out=tmp_path / "ours", steps=1)
    hf_lm_course.export_model(tmp_path / "ours", format="llama", out=tmp_path / "stock")
    hf_lm_course.import_model(tmp_path / "stock", out=tmp_path / "back")
    for name in ("ours", "stock", "back"):
        assert hf_lm_course.generate(tmp_path / name, "Le roi", max_new_tokens=1).text.startswith("Le roi\n")
    with pytest.raises(UserError, match="one source at a time"):
        finetune(tmp_path / "ours", data, task="chat", out=tmp_path / "chat")


@pytest.mark.parametrize(
    ("family", "task", "content", "message"),
    [
        ("causal", "classify", "text,class\na,b\n", "no column 'label'.*--label-column"),
        ("causal", "classify", "text,label\na,b\n", "two labels"),
        ("causal", "classify", "text,label\n", "is empty"),
        ("masked", "complete", "a,b\nc,d\n", "takes a causal"),
        ("causal", "complete", "here,there\nfox,renard\n", "both --source-column and --target-column"),
        ("causal", "complete", "Le roi,The king\nc,d\n", "no header"),
        ("ngram", "chat", "", "cannot be fine-tuned"),
        ("causal", "chat", "messages\nhello\n", "line 2: messages must be a list"),
    ],
)
def test_refusals(trained, tmp_path, family, task, content, message):
    with pytest.raises(UserError, match=message):
        finetune(trained(family), write(tmp_path, "a.csv", content), task=task, out=tmp_path / "m")
    assert not (tmp_path / "m").exists()


@pytest.mark.slow
def test_a_hub_model_fine_tunes_and_chats(tmp_path):
    data = write(tmp_path, "a.csv", "source,target\nfox,renard\ncow,vache\n")
    finetune(
        "openai-community/gpt2",
        data,
        task="complete",
        out=tmp_path / "m",
        steps=20,  # after 8, the answer still turns on the seed and on the processor's rounding
        set={"learning_rate": 3e-4, "warmup_steps": 0},
    )
    assert (
        transformers.pipeline("text-generation", tmp_path / "m")("cow", do_sample=False, max_new_tokens=8)[0][
            "generated_text"
        ]
        == "cowvache"
    )
    assert (
        "Paris"
        in hf_lm_course.chat("HuggingFaceTB/SmolLM2-135M-Instruct", greedy=True, max_new_tokens=12)
        .reply("What is the capital of France?")
        .text
    )


def test_a_repeated_text_stands_on_one_side_only(trained, tmp_path, monkeypatch):
    texts = list(dict.fromkeys(SENTENCES))[:50]
    rows = [f"{variant}\t{len(text) % 2}" for text in texts for variant in (text, text, f"{text} ", text.upper())]
    data = write(tmp_path, "data.tsv", "\n".join(["text\tlabel", *rows]))
    learnt = []
    prepare = Classify.prepare
    monkeypatch.setattr(Classify, "prepare", lambda task, records: learnt.extend(records) or prepare(task, records))
    result = finetune(trained("masked"), data, task="classify", steps=1, out=tmp_path / "out")
    assert result.metrics["examples"] == 20
    assert len({text.strip().lower() for text, _ in learnt}) == 45
