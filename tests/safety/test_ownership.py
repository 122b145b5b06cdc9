"""We replace or delete only what we made."""

import pytest

from golf.config.compose import compose_run
from golf.data.writing import write_parquet
from golf.run.manifest import Identity


def files_under(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("output", ["models", "other", "../{name}/run"])
def test_merging_into_a_folder_that_is_not_its_own_is_refused(golf, store, tmp_path, output):
    store(), store("trainer.default_local_dir=other")
    (tmp_path / "models" / "best").mkdir(parents=True)
    (tmp_path / "models" / "best" / "notes.txt").write_text("mine")
    before = files_under(tmp_path)
    assert (
        "no merge of" in golf("merge", "run", "best", "--output-dir", output.format(name=tmp_path.name), status=2).err
    )
    assert files_under(tmp_path) == before


def test_a_merge_replaces_its_own_untouched_output_alone(golf, store, tmp_path):
    store(), store("trainer.default_local_dir=other")
    for _ in range(2):
        golf("merge", "run", "--output-dir", "models")
    golf("merge", "other", "--output-dir", "models", status=2)
    (tmp_path / "models" / "global_step_2" / "README.md").write_text("my model card")
    golf("merge", "run", "--output-dir", "models", status=2)

    golf("merge", "run")
    (tmp_path / "run/merged_hf_model/global_step_2/README.md").write_text("my model card")
    assert "is now global_step_2.replaced-1" in golf("merge", "run").err
    assert (tmp_path / "run/merged_hf_model/global_step_2.replaced-1/README.md").exists()


def test_a_rerun_without_the_limit_keeps_the_checkpoints(golf, store, arguments):
    folder = store("trainer.max_actor_ckpt_to_keep=10", steps=(1, 2, 3, 4))
    assert "already reached" in golf("train", *arguments).err
    assert folder.saved_steps() == [1, 2, 3, 4]
    assert compose_run(arguments).config.trainer.max_actor_ckpt_to_keep == 10


def test_an_old_checkpoint_stays_if_it_is_not_all_ours(store):
    folder = store(steps=(1, 2, 3, 4))
    (folder.checkpoint(1) / "checksums.json").unlink()  # as plain verl's
    (folder.checkpoint(2) / "scores.txt").write_text("mine")
    folder.keep_only(1, 4)
    assert folder.saved_steps() == [1, 2, 4]


def test_the_user_s_config_in_the_run_s_folder_is_kept(golf, store, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "config.yaml").write_text("seed: 0  # mine\n")
    (tmp_path / "run" / "run.json").write_text('"mine too"')
    folder = store()
    assert (tmp_path / "run" / "config.yaml").read_text() == "seed: 0  # mine\n"
    assert [path.read_text() for path in folder.path.glob("replaced-*/run.json")] == ['"mine too"']
    assert "already reached" in golf("train", "--config", "run").err


def test_a_fresh_start_sets_the_merged_model_aside(golf, store):
    folder = store()
    golf("merge", "run")
    folder.start(0, Identity({}), "disable")
    assert not folder.merged.exists() and list(folder.path.glob("replaced-*/merged_hf_model/global_step_2/config.json"))


def test_a_report_and_prepared_data_replace_only_their_own_kind(golf, store, tmp_path):
    store()
    for name in ("page.html", "rows.parquet"):
        (tmp_path / name).write_text("mine")
    for _ in range(2):
        golf("report", "run", "-o", "page.html")
        write_parquet([{"prompt": "a"}], tmp_path / "rows.parquet")
    assert [path.read_text() for path in tmp_path.glob("*.replaced-*")] == ["mine", "mine"]
