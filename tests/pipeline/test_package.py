import os
import subprocess
import sys
import zipfile

from support import ROOT, read_table


def test_the_wheel_alone_runs_the_whole_job(tmp_path):
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target=wheel",
        f"--directory={tmp_path}",
    ]
    subprocess.run(build, cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")

    def python(*arguments, cwd):
        # The wheel's files come before the checkout's; the dependencies are this environment's.
        env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output([sys.executable, *arguments], cwd=cwd, env=env, text=True)

    where = python(
        "-c", "import ternary_gemv.base.project as p; print(p.shipped_root())", cwd=tmp_path
    )
    assert where.startswith(str(tmp_path / "site"))
    python("-c", "from ternary_gemv.cli import main; main()", "init", "new", cwd=tmp_path)
    settings = ["kernels=sve_dot_2bit", "models=[]", "shapes=64x64", "threads=1"]
    python("-m", "snakemake", "--profile", "qemu", "--config", *settings, cwd=tmp_path / "new")
    assert {row["kernel"] for row in read_table(tmp_path / "new", "summary")} == {"sve_dot_2bit"}
    assert (tmp_path / "new/fugaku/config.yaml").is_file()
