"""The larger published embedders, against sentence-transformers. They are downloaded."""

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer

TEXTS = [
    "Why is the sky blue?",
    "Ein naïver Bär aß 3½ Äpfel — 東京で。 ",
    "",
    "So it goes, on and on. " * 100,
]


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-mpnet-base-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "intfloat/e5-small-v2",
    ],
)
def test_it_gives_the_references_vectors(ingot, name):
    flags = [word for text in TEXTS for word in ("-p", text)]
    found = ingot.json("embed", name, "--truncate", "--device", "cpu", *flags)["embeddings"]
    np.testing.assert_allclose(
        found, SentenceTransformer(name, device="cpu").encode(TEXTS), atol=1e-5, rtol=0
    )
