"""`rl-book tune`, on tiny models that are built here. Nothing is downloaded."""

import json
import shlex
import shutil
import sys

import pytest
import torch

from rl_book import cli
from rl_book.lab import records, tuning
from rl_book.parts.ch22 import Texts, answer_log_probs, sample
from tests.helpers import DEVICES

transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")

WORDS = ["<pad>", "<end>", "<unk>", "the", "soup", "film", "was", "very", "good", "bad"]
PROMPTS = ["the soup was", "film was", "the film was very", "soup", "the film", "the soup"]
TUNE = "tune writer --reward critic --prompt-file prompts.txt --length 4 --quiet"


def save(network, folder, **special):
    model = tokenizers.models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<unk>")
    words = tokenizers.Tokenizer(model)
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    special = {"eos_token": "<end>", "unk_token": "<unk>"} | special
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained(folder)
    network.save_pretrained(folder)


def trained_critic():
    """It calls a text positive if "good" is in it."""
    sizes = {"dim": 16, "hidden_dim": 16, "n_layers": 1, "n_heads": 2}
    labels = {0: "NEGATIVE", 1: "POSITIVE"}
    config = transformers.DistilBertConfig(vocab_size=len(WORDS), id2label=labels, **sizes)
    critic = transformers.DistilBertForSequenceClassification(config).eval()
    optimizer = torch.optim.Adam(critic.parameters(), 3e-3)
    for step in range(150):
        tokens = torch.randint(3, len(WORDS), (32, 2 + step % 6))
        optimizer.zero_grad()
        critic(tokens, labels=(tokens == WORDS.index("good")).any(dim=1).long()).loss.backward()
        optimizer.step()
    return critic


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    torch.manual_seed(0)
    shared = {"vocab_size": len(WORDS), "bos_token_id": 1, "eos_token_id": 1}
    gpt = transformers.GPT2Config(n_embd=16, n_layer=1, n_head=2, n_positions=16, **shared)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    llama = transformers.LlamaConfig(num_attention_heads=2, **sizes, **shared)
    save(transformers.GPT2LMHeadModel(gpt), folder / "writer")
    save(transformers.LlamaForCausalLM(llama).bfloat16(), folder / "llama")
    save(trained_critic(), folder / "critic", pad_token="<pad>")
    transformers.GPT2LMHeadModel(gpt).save_pretrained(folder / "wordless")
    gpt.num_labels = 1
    save(transformers.GPT2ForSequenceClassification(gpt), folder / "scorer")
    shutil.copytree(folder / "writer", folder / "torn")
    (folder / "torn" / "model.safetensors").write_bytes(b"half a download")
    (folder / "empty").mkdir()
    (folder / "prompts.txt").write_text("\r\n".join(["", *PROMPTS]), "utf-8-sig")
    (folder / "one.txt").write_text("the soup\nthe soup\n")
    (folder / "wide.txt").write_text("\n".join(PROMPTS), "utf-16")
    return folder


@pytest.fixture(autouse=True)
def offline(models, tmp_path, monkeypatch):
    shutil.copytree(models, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("It tried to connect."))


def run(words):
    cli.main(shlex.split(words))


def report(folder):
    return json.loads((folder / "report.json").read_text("utf-8"))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", ["writer", "llama"])
def test_it_learns_to_please_the_classifier_and_saves_what_it_learned(
    model, device, tmp_path, capsys
):
    tune = TUNE.replace("writer", model)
    run(f"{tune} --steps 40 --lr 1e-2 --beta 0.01 --device {device} --out tuned")
    found = report(tmp_path / "tuned")
    assert found["before"]["score"] < 0.5 and found["after"]["score"] > 0.8
    assert found["before"]["kl"] == 0 < found["after"]["kl"]
    assert len(found["rewards"]) == 40
    for text, prompt in zip(found["after"]["samples"], PROMPTS[::5], strict=True):
        assert text.startswith(prompt)
    said = capsys.readouterr()
    assert "after: mean score" in said.out and "warning" not in said.err

    run(f"{TUNE} --steps 1 --out again".replace("writer", "tuned"))
    assert report(tmp_path / "again")["before"]["score"] > 0.8


def test_the_label_says_what_is_paid_and_the_penalty_holds_the_policy_back(tmp_path):
    for beta in (0, 5):
        run(f"{TUNE} --steps 30 --lr 1e-2 --label Negative --beta {beta} --out {beta}")
    loose, leashed = (report(tmp_path / name)["after"] for name in "05")
    assert loose["score"] > 0.9 and not any("good" in text for text in loose["samples"])
    assert leashed["kl"] < loose["kl"] / 3


def test_the_reports_command_repeats_the_run_in_a_new_folder(tmp_path):
    run(f"{TUNE} --steps 3 --seed 4 --lr 1e-2 --device cpu")
    first = report(tmp_path / "runs" / "grpo-writer-1")
    run(first["command"].removeprefix("rl-book "))
    second = report(tmp_path / "runs" / "grpo-writer-2")
    assert first | {"core_seconds": 0} == second | {"core_seconds": 0}


def test_a_reward_model_may_have_one_output_and_no_padding(tmp_path):
    run(f"{TUNE} --steps 1 --label label_0 --out tuned".replace("critic", "scorer"))
    assert 0 < report(tmp_path / "tuned")["after"]["score"] < 1


@pytest.mark.parametrize("model", ["writer", "llama"])
def test_neither_the_cache_nor_a_longer_prompt_beside_it_changes_an_answers_probability(model):
    writer = tuning.Writer(model)
    for weights in writer.parameters():
        weights.data.normal_(std=0.5)  # so that the context matters
    texts = sample(writer, writer.encode(PROMPTS, 5), 5)
    tokens = torch.cat([texts.prompt, texts.answer], dim=1)
    with torch.no_grad():
        whole, widths = writer(tokens), range(texts.prompt.shape[1], tokens.shape[1] + 1)
        read = []
        writer.network.register_forward_pre_hook(
            lambda _, __, given: read.append(given["input_ids"].shape[1]), with_kwargs=True
        )
        for width in widths:
            cached = writer.next_logits(tokens[:, :width])
            assert torch.allclose(cached, whole[:, width - 1], atol=1e-4)
        assert read[1:] == [1] * (len(widths) - 1)
        for row, together in enumerate(answer_log_probs(writer, texts)):
            alone = Texts(writer.encode([PROMPTS[row]], 5), texts.answer[[row]], texts.mask[[row]])
            assert torch.allclose(answer_log_probs(writer, alone)[0], together, atol=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("writer", "nobody/nothing", "Cannot load nobody/nothing .* such as distilbert/distilgpt2"),
        ("writer", "./writter", "no config.json. Name a folder"),
        ("writer", "empty", "no config.json. Name a folder"),
        ("writer", "torn", "Cannot load torn"),
        ("writer", "wordless", "has no tokenizer|Cannot load wordless"),
        ("writer", "critic", "critic as a causal language model"),
        ("critic", "writer", "writer is not a text classifier"),
        ("critic", "nobody/nothing", "Cannot load nobody/nothing .*sst-2"),
        ("--quiet", "--quiet --label glad", r"Choose --label from \['negative', 'positive'\]"),
        ("--length 4", "--length 13", "reads 16 tokens at most"),
        ("prompts.txt", "one.txt", "two different prompts"),
        ("prompts.txt", "wide.txt", "Save it as UTF-8"),
        ("prompts.txt", "absent.txt", "cannot use absent.txt"),
        ("--quiet", "--out critic", "not empty"),
        ("--quiet", "--quiet --out one.txt", "one.txt is a file"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing_behind(old, new, message, tmp_path):
    before = set(tmp_path.rglob("*"))
    with pytest.raises(SystemExit, match=f"^rl-book: .*({message})") as stop:
        run(TUNE.replace(old, new))
    assert "\n" not in stop.value.code and "--debug" not in stop.value.code
    assert set(tmp_path.rglob("*")) == before


def test_the_chapters_recorded_run_is_that_of_the_default_settings():
    _, *words = shlex.split(records.read("22-distilgpt2")["command"])
    assert cli.make_parser().parse_args(words[:4]).__dict__ | {"parser": None} == (
        cli.make_parser().parse_args(words).__dict__ | {"parser": None}
    )
