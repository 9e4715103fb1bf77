# Stands for a user's image: Python, their script, and nothing of ours.
FROM python:3.11-slim
USER 65532:65532
COPY train.py /
