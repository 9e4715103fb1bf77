# The operator.
#   docker build -t hypersweep-operator:0.1.0 .
FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

# kopf looks its user up by id, so the user needs an entry.
RUN useradd --uid 65532 --home-dir /tmp --no-create-home --no-log-init hypersweep

COPY requirements.txt /src/
RUN pip install -q -r /src/requirements.txt

# The samplers' matrices are small, and a thread for each of a node's cores would only cost memory.
ENV PYTHONUNBUFFERED=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
EXPOSE 8080 8443
CMD ["hypersweep", "operator"]

COPY . /src/
RUN pip install -q --no-deps /src && rm -r /src
USER 65532:65532
