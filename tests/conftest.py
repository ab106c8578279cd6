import pytest

from examples import make_models


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """A folder with the example models and their inputs."""
    folder = tmp_path_factory.mktemp("examples")
    make_models.write_all(folder)
    return folder


@pytest.fixture
def bert(examples):
    return examples / "tiny_bert.onnx"
