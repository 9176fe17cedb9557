"""Calls MCP tools with the official client, and prints one line of JSON for each.

usage: with_mcp.py URL USER:PASSWORD CALLS
"""

import asyncio
import base64
import json
import sys

from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client


async def main(url, login, calls):
    headers = {"Authorization": "Basic " + base64.b64encode(login.encode()).decode()}
    async with (
        create_mcp_http_client(headers=headers) as http,
        streamable_http_client(url, http_client=http) as streams,
        ClientSession(*streams[:2]) as session,
    ):
        await session.initialize()
        print(json.dumps([tool.name for tool in (await session.list_tools()).tools]))
        for name, arguments in json.loads(calls):
            print(json.dumps((await session.call_tool(name, arguments)).structured_content))


asyncio.run(main(*sys.argv[1:]))
