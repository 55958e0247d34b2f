import pkgutil
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def test_every_folder_of_python_files_is_a_listed_package():
    setuptools = PYPROJECT["tool"]["setuptools"]
    found = {
        ".".join([package, *path.parent.relative_to(ROOT / folder).parts])
        for package, folder in setuptools["package-dir"].items()
        for path in (ROOT / folder).rglob("*.py")
    }
    assert set(setuptools["packages"]) == found


def test_every_script_names_a_function():
    for target in PYPROJECT["project"]["scripts"].values():
        assert callable(pkgutil.resolve_name(target))
