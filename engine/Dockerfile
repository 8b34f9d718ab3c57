# Build from the repository's root:  docker build -f engine/Dockerfile -t specserve .
ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE}
# HOME is writable for whichever user `docker run --user` names.
ENV PATH=/opt/venv/bin:${PATH} \
    HOME=/tmp \
    PYTHONUNBUFFERED=1 \
    SPECSERVE_BIND_ADDRESS=0.0.0.0
WORKDIR /opt/runthrough
EXPOSE 8000
ENTRYPOINT ["specserve"]
CMD ["--help"]

# torch is most of the image, so its layer depends on no file of ours. A base image may bring its
# own /opt/venv, with torch in it. An empty TORCH_INDEX takes PyPI's build, which includes CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN useradd --uid 1000 --no-create-home specserve \
    && { [ -d /opt/venv ] || python3 -m venv /opt/venv; } \
    && pip install --quiet --no-cache-dir --root-user-action ignore uv \
    && uv pip install --quiet --no-cache --compile-bytecode --python /opt/venv \
        ${TORCH_INDEX:+--default-index "$TORCH_INDEX"} torch

# The engine is installed in place while it holds only its native part, so that an edit to the
# rest rebuilds one COPY. The other packages come at the versions that the tests use.
COPY requirements-dev.lock engine/pyproject.toml engine/hatch_build.py engine/
COPY engine/specserve/native engine/specserve/native
RUN grep -vE '^(torch=|triton=|nvidia-|cuda-)' engine/requirements-dev.lock > /tmp/constraints.txt \
    && SPECSERVE_NEED_NATIVE=1 uv pip install --quiet --no-cache --compile-bytecode \
        --python /opt/venv --constraints /tmp/constraints.txt \
        --build-constraints /tmp/constraints.txt --editable engine \
    && find /tmp -mindepth 1 -delete
USER 1000:1000
COPY engine/specserve engine/specserve
