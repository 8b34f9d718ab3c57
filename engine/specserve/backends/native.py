"""Runs a network in C, with one call for a whole pass. The weights stay where they are."""

from ctypes import c_int, c_void_p

import torch
from torch import Tensor

from specserve.backends.base import Model, Outputs, Pass, Segment
from specserve.backends.block_cache import BlockCache
from specserve.errors import SpecserveError
from specserve.models.heads import Eagle3Head, Head, MtpHead
from specserve.models.layers import Layer, Norm
from specserve.models.network import Network
from specserve.models.weights import Linear, Matrix
from specserve.native import interface as c
from specserve.native.library import Library

LARGEST_SIZE = 2**28  # The C counts rows and columns in 32 bits, and adds a few of them up.


class NativeBackend:
    device = torch.device("cpu")

    def __init__(self, library: Library) -> None:
        self._library = library

    def load(self, network: Network) -> Model:
        return NativeModel(network, self._library)

    def describe(self) -> str:
        return f"native, {self._library.instruction_set}, threads: {self._library.threads}"


class NativeModel(Model):
    def __init__(
        self, network: Network, library: Library, cache_dtype: torch.dtype | None = None
    ) -> None:
        super().__init__(network)
        self._library = library
        self._cache_dtype = cache_dtype or _default_cache_dtype(network)
        self._description = _Description(network, self._cache_dtype)

    def new_cache(self) -> BlockCache:
        return BlockCache(self.config, self._cache_dtype)

    def _run(self, work: Pass) -> Outputs:
        pointers, count, head = c.Pointers(), len(work.tokens), self.network.head
        states = torch.empty(count, self.config.hidden_size * (1 if head else len(work.taps)))
        logits = torch.empty(sum(s.outputs for s in work.segments), self.network.output.rows)
        given = None if work.states is None else _floats(pointers, work.states.contiguous())
        segments = [self._segment(pointers, segment) for segment in work.segments]
        one_pass = c.Pass(
            tokens=pointers.to_array(c_int, work.tokens),
            segments=pointers.to_array(c.Segment, segments),
            taps=pointers.to_array(c_int, work.taps),
            states=given,
            new_states=_floats(pointers, states),
            logits=_floats(pointers, logits),
            token_count=count,
            segment_count=len(work.segments),
            tap_count=len(work.taps),
            from_target=work.from_target,
        )
        self._library.forward(self._description.address, pointers.to(one_pass))
        return Outputs(logits, states)

    def _segment(self, pointers: c.Pointers, segment: Segment) -> c.Segment:
        cache = segment.cache
        if not isinstance(cache, BlockCache) or cache.dtype != self._cache_dtype:
            raise ValueError("the cache was made for another model")
        return c.Segment(
            blocks=pointers.to_array(c_void_p, list(map(pointers.to, cache.blocks))),
            parents=pointers.to_array(c_int, segment.parents),
            length=cache.length,
            count=segment.count,
            nodes=len(segment.parents),
            outputs=segment.outputs,
        )


def _default_cache_dtype(network: Network) -> torch.dtype:
    """Rounding keys and values to 16 bits loses far less than int8 weights have lost already."""
    matrix = network.layers[0].up
    is_int8 = isinstance(matrix, Matrix) and matrix.values.dtype == torch.int8
    return torch.float16 if is_int8 else torch.float32


def _floats(pointers: c.Pointers, tensor: Tensor) -> int:
    if not (tensor.dtype == torch.float32 and tensor.is_cpu and tensor.is_contiguous()):
        raise ValueError("the native back end takes contiguous fp32 tensors on the CPU")
    return pointers.to(tensor)


class _Description:
    """A network as C structs. Each tensor's shape is checked here against what the C will read."""

    def __init__(self, network: Network, cache_dtype: torch.dtype) -> None:
        config, head, hidden = network.config, network.head, network.config.hidden_size
        self._config, self._pointers = config, c.Pointers()
        inputs = 2 * hidden if isinstance(head, Eagle3Head) else hidden
        layers = [self._layer(layer, inputs) for layer in network.layers]
        model = c.Model(
            embedding=self._matrix(network.embedding, network.embedding.rows, hidden),
            output=self._matrix(network.output, network.output.rows, hidden),
            layers=self._pointers.to_array(c.Layer, layers),
            head=self._pointers.to(self._head(head)) if head else None,
            final_norm=self._norm(network.norm, hidden),
            layer_count=len(layers),
            hidden=hidden,
            heads=config.heads,
            kv_heads=config.kv_heads,
            head_dim=config.head_dim,
            activation=c.ACTIVATIONS[config.activation],
            cache_format=c.FORMATS[cache_dtype],
            norm_eps=config.norm_eps,
            embedding_scale=config.embedding_scale,
            logit_cap=config.logit_cap or 0,
        )
        if block_head := network.block_head:
            model.context_fuse = self._matrix(block_head.fc, hidden, block_head.target_size)
            model.context_norm = self._norm(block_head.context_norm, hidden)
        self.address = self._pointers.to(model)

    def _layer(self, layer: Layer, inputs: int) -> c.Layer:
        config, attention = self._config, layer.attention
        hidden, inner, size = config.hidden_size, config.intermediate_size, config.head_dim
        if layer.window is not None and layer.window < 1:
            raise SpecserveError("a sliding window must hold at least one token")
        return c.Layer(
            query=self._matrix(attention.query, config.heads * size, inputs),
            key=self._matrix(attention.key, config.kv_heads * size, inputs),
            value=self._matrix(attention.value, config.kv_heads * size, inputs),
            output=self._matrix(attention.output, hidden, config.heads * size),
            gate=self._matrix(layer.gate, inner, hidden),
            up=self._matrix(layer.up, inner, hidden),
            down=self._matrix(layer.down, hidden, inner),
            input_norm=self._norm(layer.input_norm, hidden),
            mlp_norm=self._norm(layer.mlp_norm, hidden),
            attention_output_norm=self._norm(layer.attention_output_norm, hidden),
            mlp_output_norm=self._norm(layer.mlp_output_norm, hidden),
            query_norm=self._norm(attention.query_norm, size),
            key_norm=self._norm(attention.key_norm, size),
            frequencies=self._vector(layer.rope.frequencies, size // 2),
            score_scale=attention.query_scale / size**0.5,
            window=min(layer.window or LARGEST_SIZE, LARGEST_SIZE),
            causal=layer.causal,
        )

    def _head(self, head: Head) -> c.Head:
        hidden = self._config.hidden_size
        described = c.Head(
            token_norm=self._norm(head.token_norm, hidden),
            state_norm=self._norm(head.state_norm, hidden),
            feeds_back_normed=head.feeds_back_normed,
        )
        if isinstance(head, Eagle3Head):
            described.fuse = self._matrix(head.fc, hidden, head.target_size)
            described.norm_before_residual = head.norm_before_residual
            if head.fc_norms:
                weights = torch.stack([norm.weight for norm in head.fc_norms])
                described.fuse_norms = self._vector(weights.flatten(), head.target_size)
                described.fuse_norm_size = weights.shape[1]
        elif isinstance(head, MtpHead):
            described.projection = self._matrix(head.projection, hidden, 2 * hidden)
            described.state_first = head.layout.state_first
        else:
            raise TypeError(f"the native back end has no {type(head).__name__}")
        return described

    def _matrix(self, matrix: Linear, rows: int, columns: int) -> c.Matrix:
        if not isinstance(matrix, Matrix) or not matrix.values.is_cpu:
            raise TypeError("the native back end runs stored weights, on the CPU")
        _check_shape(matrix.values, rows, columns)
        if (matrix.values.dtype == torch.int8) != (matrix.scale is not None):
            raise SpecserveError("an int8 matrix needs a scale for each row, and no other has one")
        return c.Matrix(
            values=self._pointers.to(matrix.values.contiguous()),
            scale=self._vector(matrix.scale, rows),
            bias=self._vector(matrix.bias, rows),
            rows=rows,
            columns=columns,
            format=c.FORMATS[matrix.values.dtype],
        )

    def _norm(self, norm: Norm | None, size: int) -> int | None:
        return self._vector(norm.weight, size) if norm else None

    def _vector(self, vector: Tensor | None, size: int) -> int | None:
        if vector is None:
            return None
        _check_shape(vector, size)
        return _floats(self._pointers, vector)


def _check_shape(tensor: Tensor, *shape: int) -> None:
    if tensor.shape != shape:
        raise SpecserveError(f"a weight has shape {list(tensor.shape)}, and not {list(shape)}")
    if not all(0 < size <= LARGEST_SIZE for size in shape):
        raise SpecserveError(f"the native back end cannot take a weight of shape {list(shape)}")
