import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_a_wheel_built_from_the_source_distribution_is_whole_and_works_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
        shipped = {name for name in wheel.namelist() if name.startswith("evalkit/")}
    files = (file for file in ROOT.glob("evalkit/**/*") if file.is_file() and "__pycache__" not in file.parts)
    assert shipped == {file.relative_to(ROOT).as_posix() for file in files}

    job = "import evalkit as ek; print(ek.__file__, ek.evaluate(ek.example('korean'), 'rouge_l').to_html())"
    printed = subprocess.check_output([sys.executable, "-X", "utf8", "-c", job], cwd=tmp_path, encoding="utf-8")
    assert printed.startswith(str(tmp_path))
    assert "도서관" in printed
