"""Starting from another model's weights, and learning from a teacher."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import attnlab
from attnlab.runs.origin import find_model
from attnlab.training.stored import restore
from tiny import SMALL_DATA, TINY, colour_data, record, trainer

SHORT = [*SMALL_DATA, "train.max_steps=2", "optimizer.warmup=1", "threads=1", "device=cpu"]


@pytest.mark.slow
@pytest.mark.parametrize(("model", "task"), [("decoder", "qa"), ("encoder", "classification")])
def test_fine_tuning_starts_from_the_parent_across_tasks(outputs, tmp_path, model, task):
    parent = attnlab.train([*TINY, outputs, f"model={model}", "model.pe=learned", "data.max_length=8"])
    arguments = [outputs, f"init_from={parent.folder}", *colour_data(tmp_path, task)]
    made, theirs = trainer(*arguments, base=SHORT), load_file(parent.folder / "model.safetensors")
    ours = dict(made.model.named_parameters())
    assert ours.keys() - theirs.keys() == ({"head.weight", "head.bias"} if task == "classification" else set())
    assert all(torch.equal(ours[name][: len(weights)], weights) for name, weights in theirs.items())
    child = attnlab.train([*SHORT, *arguments])
    assert record(child)["settings"]["init_from"] == record(parent)["files"]["model.safetensors"]
    assert record(child)["data"]["vocabulary"] == record(parent)["data"]["vocabulary"]
    with pytest.raises(attnlab.UserError, match=r"requires model\.d_model=16"):
        attnlab.train([*SHORT, *arguments, "model.d_model=32"])


@pytest.mark.slow
def test_distillation_follows_hintons_formula(outputs):
    taught = attnlab.train([*TINY, outputs, "model.d_model=32", "model.dropout=0.5"])
    arguments = [outputs, f"distill.teacher={taught.id}", "distill.weight=0.3", "distill.temperature=3"]
    made = trainer(*arguments)
    teacher = restore(find_model(str(taught.folder), "outputs"), torch.device("cpu"))[1]
    batch = made.task.collate(made.splits["train"], np.array([3]), 0)
    student_logits, teacher_logits = (each.head(each(*batch.inputs))[0] for each in (made.model, teacher))
    p, q = (teacher_logits / 3).softmax(-1), (student_logits / 3).softmax(-1)
    nll = torch.nn.functional.cross_entropy(student_logits, batch.targets, reduction="sum")
    loss = made.loss(made.model, batch)
    torch.testing.assert_close((loss.objective, loss.nll), (0.7 * nll + 0.3 * 9 * (p * (p / q).log()).sum(), nll))
    assert attnlab.train([*TINY, *arguments]).status == "finished"
    with pytest.raises(attnlab.UserError, match="trained for translation"):
        attnlab.train([*TINY, *arguments, "model=decoder"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["distilbert/distilgpt2"])
def test_gpt2_gives_hugging_faces_tokens_and_logits(here, name):
    transformers = pytest.importorskip("transformers")
    try:
        origin = find_model(name, "outputs")
    except attnlab.UserError as error:
        pytest.skip(f"needs the network: {error}")
    task, model = restore(origin, torch.device("cpu"))
    text = "Attention is all you need, said nobody in 1999.\nSchön!"
    ids = torch.tensor(task.tokenizer.encode([text]))
    assert ids[0].tolist() == transformers.AutoTokenizer.from_pretrained(name)(text)["input_ids"]
    assert sum(each.numel() for each in model.parameters()) == 81_912_576
    with torch.no_grad():
        wanted = transformers.AutoModelForCausalLM.from_pretrained(name).eval()(ids).logits
        torch.testing.assert_close(model.head(model(ids)), wanted, atol=2e-3, rtol=0)


@pytest.mark.slow
def test_a_folder_of_gpt2_files_becomes_an_ordinary_run(here, outputs):
    transformers = pytest.importorskip("transformers")
    tokenizer = trainer(outputs, "model=decoder").task.tokenizer
    config = transformers.GPT2Config(vocab_size=tokenizer.size, n_embd=16, n_layer=2, n_head=2, n_positions=64)
    theirs = transformers.GPT2LMHeadModel(config).eval()
    theirs.save_pretrained(here / "mine")
    (here / "mine" / "tokenizer.json").write_text(tokenizer.saved, encoding="utf-8")
    arguments, ids = [outputs, "init_from=mine", "data=pydoc"], torch.arange(20)[None]
    model = trainer(*arguments, base=SHORT).model.eval()
    torch.testing.assert_close(model.head(model(ids)), theirs(ids).logits)
    run = attnlab.train([*SHORT, *arguments])
    (here / "mine").rename(here / "gone")
    assert attnlab.load(run).predict("The", max_new_tokens=3)
