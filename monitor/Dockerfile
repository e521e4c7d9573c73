# The build context is the repository root. The two images share every layer down to the scripts.
FROM python:3.13-slim
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
COPY requirements.txt /src/
RUN pip install -r /src/requirements.txt && useradd --uid 10001 --create-home dropqueue \
    && install -d -o dropqueue /data
COPY pyproject.toml README.md LICENSE /src/
COPY dropqueue /src/dropqueue
RUN pip install --no-deps /src && rm -r /src
ENV DROPQUEUE_REDIS_URL=redis://redis:6379/0 DROPQUEUE_DATA_DIR=/data DROPQUEUE_HEALTH_FILE=/tmp/alive
HEALTHCHECK --interval=15s --start-period=30s CMD find /tmp/alive -newermt '30 seconds ago' | grep -q .

COPY monitor/init.py monitor/monitor.py monitor/add.py /
RUN chmod 755 /*.py && ln -s /add.py /usr/local/bin/ && install -d -o dropqueue /state
ENV DROPQUEUE_BATCH_TOKEN_FILE=/state/token DROPQUEUE_WEB_BIND=0.0.0.0 DROPQUEUE_WEB_PORT=8080
USER 10001
WORKDIR /home/dropqueue
CMD ["/init.py"]
