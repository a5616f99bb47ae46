"""Speaks to the page server as a page does, without a browser."""

import http.client
import json
import ssl
from urllib.parse import urlsplit


class PageClient:
    def __init__(self, url, browser="first", tab="first"):
        self.url = urlsplit(url)
        self.headers = {"X-Browser": browser, "X-Tab": tab}

    def connect(self):
        if self.url.scheme == "http":
            return http.client.HTTPConnection(self.url.netloc, timeout=60)
        trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
        return http.client.HTTPSConnection(self.url.netloc, timeout=60, context=trusting)

    def request(self, method, path, body=None, **headers):
        """The status and body. A path without a leading / lies under the token."""
        connection = self.connect()
        try:
            whole = path if path.startswith("/") else self.url.path + path
            connection.request(method, whole, body, self.headers | headers)
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def job(self):
        status = 204
        while status == 204:
            status, body = self.request("POST", "next")
        assert status == 200
        return json.loads(body)

    def answer(self, job, answer):
        if isinstance(answer, bytes):
            return self.request("POST", f"photo/{job['id']}", answer)[0]
        return self.request("POST", f"done/{job['id']}", json.dumps(answer))[0]

    def do(self, answer):
        job = self.job()
        assert self.answer(job, answer) == 204
        return job
