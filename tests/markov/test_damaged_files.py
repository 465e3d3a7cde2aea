"""A damaged chain file gives a sound analysis or a refusal."""

import json

import numpy as np

import tempo
from tests.fuzzing import fuzz

FILES = [
    ",sun,cloud,rain\nsun,0.8,0.15,0.05\ncloud,1/3,1/3,1/3\nrain,20%,30%,50%\n",
    "0,5;0,5;0\n0;0;1\n0;1;0\n",
    "from,to,rate\nup,worn,0.1\nworn,down,0.5\nworn,up,1\ndown,up,0.2\ndown,scrap,0.01\n",
    "-3 1 2\n0.5 -0.5 0\n4 4 -8\n",
    "from,to,probability\n1,2,0.5\n1,3,0.5\n2,1,1\n3,3,1\n",
    "%%MatrixMarket matrix coordinate real general\n3 3 4\n1 2 1.0\n2 1 0.25\n2 3 0.75\n3 1 1\n",
]


def test_fuzz_chain_files(tmp_path):
    def analyse(text):
        (path := tmp_path / "chain.csv").write_text(text, encoding="utf-8")
        chain = tempo.chain(path).chain
        later = {"time": 2.5} if chain.continuous else {"steps": 7}
        found = tempo.chain(path, targets=[len(chain) - 1], sample=5, **later)
        json.dumps(found.to_json(), allow_nan=False)
        assert str(found)
        assert np.isclose(found.distribution.sum(), 1) and np.isclose(found.time_average.sum(), 1)
        assert np.allclose(found.time_average @ chain.rates, found.time_average * chain.outflow, 1e-6, 1e-12)

    fuzz(analyse, FILES, count=120)
