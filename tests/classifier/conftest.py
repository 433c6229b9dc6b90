import pytest

import neurotrade as nt


@pytest.fixture(scope="session")
def bars(eurusd):
    return eurusd[:2500]


@pytest.fixture(scope="session")
def train(bars):
    return bars[:1500]


@pytest.fixture(scope="session")
def model(train):
    return nt.Classifier(window=3, epochs=8, threshold=0.3, device="cpu").fit(train)


@pytest.fixture(scope="session")
def donor(train):
    return nt.Autoencoder("lstm", window=3, encoder=16, latent=6, epochs=2, device="cpu").fit(train)
