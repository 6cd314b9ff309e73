"""`attnlab export`, with `transformers` as the oracle."""

from pathlib import Path

import pytest
import torch

import attnlab
from attnlab.cli import run
from attnlab.inference.export import choose_format, export
from attnlab.inference.predictor import Predictor
from attnlab.runs.composer import compose_run
from attnlab.runs.origin import find_model
from tiny import TINY, colour_data

TEXTS = ["The for statement", " two  spaces ,\na line. Größe 数据 🙂", "a [END] b <|endoftext|> [PAD]"]
LM = ["data.vocab_size=300", "data.max_length=32", "decode.max_new_tokens=2"]


def same_as_transformers(predictor, folder, prompt=TEXTS[0], dtype=torch.float32):
    transformers = pytest.importorskip("transformers")
    model, info = transformers.AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not any(info.values())
    tokenizer, ours = transformers.AutoTokenizer.from_pretrained(folder), predictor.task.tokenizer
    ids = ours.encode(TEXTS)
    assert tokenizer(TEXTS, add_special_tokens=False).input_ids == ids
    assert tokenizer.batch_decode(ids) == list(map(ours.decode, ids))
    given = tokenizer(prompt, return_tensors="pt")
    written = model.generate(**given, max_new_tokens=8)[0, given.input_ids.shape[1] :]
    (wanted,) = predictor.predict([prompt], predictor.decoding({"temperature": 0, "max_new_tokens": 8}))
    assert tokenizer.decode(written[written != tokenizer.eos_token_id]) == wanted.text
    tokens, own = torch.tensor([[token for row in ids for token in row][:32]]), predictor.model.to(dtype)
    with torch.no_grad():
        torch.testing.assert_close(model.to(dtype)(tokens).logits, own.head(own(tokens)), atol=1e-4, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "choice",
    [
        "model=gpt2 data.vocab_size=300",
        "model=gpt2 data.tokenizer=char model.bias=false model.scale_embeddings=true model.activation=squared_relu",
        "model=gpt2 data.tokenizer=word data.lowercase=true model.tie_embeddings=false model.mup_width=8",
        "model=llama data.vocab_size=300 model.kv_heads=2 model.rope_base=50",
        "model=llama data.tokenizer=char model.bias=true model.tie_embeddings=true model.d_k=6 model.d_v=6",
    ],
)
def test_transformers_gives_the_same_ids_logits_and_text(choice, tmp_path, outputs):
    keys = [*TINY, *LM[1:], "model.layers=2", "model.d_ff=24", "train.max_steps=0", *choice.split(), outputs]
    predictor = Predictor(attnlab.train(keys).folder, "cpu")
    torch.manual_seed(0)
    for parameter in predictor.model.parameters():  # so that no norm is 1, and no bias is 0
        parameter.data += 0.3 * torch.randn_like(parameter)
    export(predictor, tmp_path / "exported")
    same_as_transformers(predictor, tmp_path / "exported")


@pytest.mark.slow
def test_the_command_exports_a_model_that_answers_and_overwrites_nothing(here, capsys):
    keys = [*TINY, *colour_data(here, "qa"), "model=llama", "data.vocab_size=300", "data.max_length=32"]
    folder = attnlab.train([*keys, "train.max_steps=40", "train.eval_every=40", "optimizer.lr=0.02"]).folder
    assert run("export", ["latest", "exported"]) == 0
    same_as_transformers(Predictor(folder, "cpu"), "exported", "thing 7 is a green boat")
    Path("exported/config.json").write_text("mine", encoding="utf-8")
    assert run("export", ["latest", "exported"]) == 1
    assert "never overwritten" in capsys.readouterr().err
    assert Path("exported/config.json").read_text(encoding="utf-8") == "mine"


@pytest.mark.slow
def test_a_change_to_the_code_that_no_key_shows_is_refused(here, outputs):
    predictor = Predictor(attnlab.train([*TINY, *LM, "model=gpt2", outputs]).folder, "cpu")
    predictor.model.decoder.layers[0].self_attention.sublayer.variant.scale *= 2
    with pytest.raises(attnlab.UserError, match="different outputs"):
        export(predictor, here / "exported")
    assert not (here / "exported").exists()


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ("model=enc_dec", "model.architecture=enc_dec"),
        (
            "model=decoder",
            r"GPT-2 does not support model.pe=sin\. "
            "Llama does not support model.pe=sin, model.activation=relu, model.norm_type",
        ),
        ("model=gpt2 model.kv_heads=2 model.norm=post", "GPT-2 does not support model.kv_heads=2, model.norm=post"),
        (
            "model=llama model.softcap=30 model.qk_norm=true",
            r"Llama does not support model.qk_norm=true, model.softcap=30.0\.",
        ),
        ("model=llama model.sublayers=attention+moe", "Llama does not support model.sublayers=attention.moe"),
        ("model=llama model.d_v=8", "Llama does not support model.d_v=8"),
    ],
)
def test_a_model_that_fits_neither_format_is_refused_with_the_keys(arguments, wanted):
    with pytest.raises(attnlab.UserError, match=wanted):
        choose_format(compose_run(arguments.split()))


@pytest.mark.slow
def test_distilgpt2_after_fine_tuning(here):
    try:
        find_model("distilbert/distilgpt2", "outputs")
    except attnlab.UserError as error:
        pytest.skip(f"needs the network: {error}")
    keys = ["train.max_steps=2", "optimizer.warmup=1", "train.batch_size=2", "train.eval_every=2", *LM[1:]]
    keys += ["model=decoder", "data.limit_train=40", "data.limit_eval=4", "init_from=distilbert/distilgpt2"]
    folder = attnlab.train([*keys, "device=cpu", "threads=1"]).folder
    assert run("export", ["latest", "exported"]) == 0
    # Its logits are near -70, where the rounding of fp32 alone comes to 1e-4.
    same_as_transformers(Predictor(folder, "cpu"), "exported", dtype=torch.float64)
