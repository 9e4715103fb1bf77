import pytest

from hypersweep._secrets import finding

# Put together here, so that no scanner takes this file for a leak.
HUB_TOKEN = "hf" + "_" + "aB3" * 12


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("WANDB_API_KEY", "made-up-key"),
        ("DATA_TOKEN", "correcthorse"),
        ("HF_TOKEN_WRITE", "a1b2c3d4e5f6a7b8c9"),
        ("PGPASSWORD", "hunter"),
        ("MYSQL_PWD", "p@ss w0rd"),
        ("dbPassword", "123456"),
        ("AWS_SECRET_ACCESS_KEY", "/Kq7xT2mZ9aLw4Rb8Nc1/abc"),
        ("KAGGLE_KEY", "made-up-key"),
        ("SLACK_WEBHOOK_URL", "https://chat.example/hook/1"),
        ("HYPERSWEEP_SECRET_0", "/any/thing"),
        ("ANYTHING", HUB_TOKEN),
    ],
)
def test_credential_is_found_by_its_name_or_its_shape(name, value):
    assert value in finding.of_process({name: value}, [])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOKENIZERS_PARALLELISM", "false"),
        ("TOKENIZER", "bert-base-uncased"),
        ("MAX_TOKENS", "512"),
        ("MAX_TOKEN", "1000000"),
        ("TOKEN_POOLING", "attention"),
        ("PAD_TOKEN", "<|endoftext|>"),
        ("PLACEHOLDER_TOKEN", "my-cat-toy"),
        ("USE_AUTH_TOKEN", "True"),
        ("HF_TOKEN_PATH", "secrets/hub"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/var/secrets/google/key.json"),
        ("SSH_KEY", "~/.ssh/id_ed25519"),
        ("API_KEY", "$(FROM_SECRET)"),
        ("SECRET_NAME", "team-credentials"),
        ("METRIC_KEY", "eval/top-1"),
        ("S3_KEY", "data/train.csv"),
        ("KEY", "input_ids"),
        ("PWD", "/home/ann/project"),
        ("KEYPOINTS", "coco-17-points"),
        ("GIT_AUTHOR_NAME", "Ann Example"),
        ("DATA_URL", "https://ann@data.example:8443/set?version=2"),
        ("DB_URL", "postgres://ann:$(PASSWORD)@db/results"),
        ("RUN", "sk-learn-random-forest-with-many-more-trees"),
    ],
)
def test_ordinary_setting_is_no_secret(name, value):
    assert finding.of_process({name: value}, []) == set()


@pytest.mark.parametrize(
    ("command", "found"),
    [
        (["train", "--api-key", "made-up", "--epochs", "3"], {"made-up"}),
        (["train", "--db-password=two words"], {"two words", "two"}),
        (["train", "logger.api_key=made-up"], {"made-up"}),
        (["sh", "-c", "API_TOKEN=made-up train --password 'made up too' --lr 1"], {"made-up", "made up too"}),
        (["train", "--db=mysql://ann:p%40ss@db/results"], {"p%40ss", "p@ss"}),
        (["train", "https://store.example/set?v=1&sig=a1b2c3d4e5f6a7b8c9"], {"a1b2c3d4e5f6a7b8c9"}),
        (["curl", "-H", "Authorization: Bearer made-up-token-1"], {"made-up-token-1"}),
        (["train", "--use-auth-token", "--sort-key", "length-2", "--token=${params.token}", "--key", "labels"], set()),
    ],
)
def test_credentials_are_found_in_a_command(command, found):
    assert finding.of_process({}, command) == found
