# Stands for a user's image: Python, and nothing of ours.
FROM python:3.11-slim
USER 65532:65532
