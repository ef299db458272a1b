"""The MCP server that `mcp_tools.py` starts."""

from mcp.server.fastmcp import FastMCP

server = FastMCP("orders", log_level="WARNING")


@server.tool()
def track_order(order_id: int) -> str:
    """Find where an order is."""
    return f"Order {order_id} is out for delivery."


@server.tool()
def search_products(query: str) -> list[str]:
    """Search the catalogue for products."""
    return [f"{query}, small", f"{query}, large"]


if __name__ == "__main__":
    server.run()
