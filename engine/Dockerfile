# Build from the repository's root:  docker build -f engine/Dockerfile -t specserve .
ARG BASE_IMAGE=python:3.11-slim
# The stage `base`, or an image of it with torch already in /opt/venv, which saves the download.
ARG TORCH_IMAGE=base

FROM ${BASE_IMAGE} AS base
# HOME is writable for whichever user `docker run --user` names.
ENV PATH=/opt/venv/bin:${PATH} \
    HOME=/tmp \
    PYTHONUNBUFFERED=1 \
    SPECSERVE_BIND_ADDRESS=0.0.0.0
WORKDIR /opt/runthrough
EXPOSE 8000
ENTRYPOINT ["specserve"]
CMD ["--help"]
RUN useradd --uid 1000 --no-create-home specserve \
    && python3 -m venv /opt/venv \
    && pip install --quiet --no-cache-dir uv

# The compiler stays in this stage. The engine is installed in place while it holds only its native
# part, so that an edit to the rest rebuilds one COPY.
FROM base AS native
COPY requirements-dev.lock ./
RUN uv pip install --no-cache --python /opt/venv --constraints requirements-dev.lock \
    editables hatchling ziglang
COPY engine/pyproject.toml engine/hatch_build.py engine/
COPY engine/specserve/native engine/specserve/native
RUN SPECSERVE_NEED_NATIVE=1 uv pip install --no-cache --python /opt/venv --no-build-isolation \
        --no-deps --prefix /built/opt/venv --editable engine \
    && cp --parents "$PWD"/engine/specserve/native/*.so /built

FROM ${TORCH_IMAGE}
# torch is most of the image, so its layer depends on no file of ours.
# An empty TORCH_INDEX takes PyPI's build, which includes CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN uv pip install --no-cache --compile-bytecode --python /opt/venv \
    ${TORCH_INDEX:+--default-index "$TORCH_INDEX"} torch

# The other packages come at the versions that the tests use.
COPY engine/pyproject.toml requirements-dev.lock ./
RUN grep -vE '^(torch=|triton=|nvidia-|cuda-)' requirements-dev.lock > constraints.txt \
    && uv pip install --no-cache --compile-bytecode --python /opt/venv \
        --constraints constraints.txt --requirements pyproject.toml
USER 1000:1000
COPY --from=native /built /
COPY engine/specserve engine/specserve
