import pytest

from tests.runthrough.stand_ins.published import CONFIGS
from tests.runthrough.stand_ins.test_families import QUICK, check_family


@pytest.mark.parametrize("name", [name for name in CONFIGS if name not in QUICK])
def test_a_stand_in_has_every_tensor_and_says_its_sentence(name, download, upstream):
    check_family(name, download, upstream)
