import pytest


def test_request_from_the_page_is_accepted(client):
    assert client.post_json("review-queue").status == 200


@pytest.mark.parametrize(
    "headers", [{"X-Token": ""}, {"X-Token": "wrong"}, {"Origin": "http://other.example"}, {"Origin": "null"}]
)
def test_request_with_wrong_token_or_origin_is_forbidden(client, headers):
    assert client.send_request("POST", "/api/workspace", "{}", headers).status == 403


def test_request_for_another_host_is_forbidden(client):
    assert client.send_request("POST", "/api/workspace", "{}", {"Host": f"other.example:{client.port}"}).status == 403
    assert client.send_request("GET", "/", headers={"Host": "other.example"}).status == 403


def test_large_request_is_rejected(client):
    assert client.send_request("POST", "/api/workspace", " " * 70_000).status == 413


@pytest.mark.parametrize("path", ["/../server.py", "/download/..%2ffish.mp4", "/docs", "/redoc", "/openapi.json"])
def test_only_the_page_files_are_served(client, path):
    assert client.send_request("GET", path).status == 404


def test_page_has_a_content_security_policy(client):
    assert "default-src 'self'" in client.send_request("GET", "/").headers["content-security-policy"]


def test_large_upload_without_the_token_is_forbidden(client):
    assert client.send_request("POST", "/api/videos/0/import", " " * 70_000, {"X-Token": ""}).status == 403
