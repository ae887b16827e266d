"""Splitting a recording into overlapping chunks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from cesn_runner.signal import chunking
from cesn_runner.signal.chunking import predict_in_chunks, split_by_length, split_into_equal_chunks


@given(st.integers(1, 500), st.integers(1, 60), st.integers(0, 20))
def test_cores_partition_the_recording(sample_count, core_length, margin):
    indices = np.arange(sample_count)
    even_chunks = split_into_equal_chunks(sample_count, core_length + 2 * margin, margin)
    for chunks in (even_chunks, split_by_length(sample_count, core_length, margin)):
        cores = [indices[chunk.extent][chunk.core_in_extent] for chunk in chunks]
        assert np.array_equal(np.concatenate(cores), indices)
        assert [len(core) for core in cores] == [chunk.core_length for chunk in chunks]
    extent_lengths = [len(indices[chunk.extent]) for chunk in even_chunks]
    assert max(extent_lengths) <= core_length + 2 * margin
    assert np.ptp(extent_lengths) <= 1


@pytest.mark.parametrize("pole", [0.9, 0.999, 1.0])
def test_chunked_prediction_equals_one_pass_for_any_memory_length(pole, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_VALUE_COUNT", 1)
    samples = np.random.default_rng(0).normal(size=(300_017, 1))
    input_lengths = []
    progress = []

    def predict(inputs):
        input_lengths.append(len(inputs))
        return lfilter([1], [1, -pole], lfilter([1], [1, -pole], inputs, 0)[::-1], 0)[::-1]

    actual = predict_in_chunks(predict, samples, progress.append)
    assert (max(input_lengths) == len(samples)) == (pole == 1)
    assert sum(progress) == len(samples)
    expected = predict(samples)
    assert np.sqrt(np.mean((actual - expected) ** 2)) < 1e-6 * expected.std()
