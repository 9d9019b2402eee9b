import pytest

from tests.core.drafts.git.project import Project


@pytest.fixture
def project(drafting):
    return Project(drafting)
