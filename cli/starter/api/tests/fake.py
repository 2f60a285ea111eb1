"""A fake of the help desk's API. Keep yours as strict as the real service."""

from toolcrib_shared.testing import FakeResponse

TOKEN = "example-token"


class FakeHelpdesk:
    def __init__(self):
        self.tickets = []
        self.url = ""

    def add_ticket(self, title, body=""):
        ticket = {"id": len(self.tickets) + 1, "title": title, "body": body, "status": "open"}
        self.tickets.append(ticket)
        return ticket

    def handle_request(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return FakeResponse(401, {"error": "invalid token"})
        match request.method, request.path.split("/")[1:]:
            case "GET", ["v1", "tickets"]:
                return self._list_tickets(request.query)
            case "GET", ["v1", "tickets", number] if 0 < int(number) <= len(self.tickets):
                return FakeResponse(200, self.tickets[int(number) - 1])
            case "POST", ["v1", "tickets"]:
                if not request.parse_json()["title"]:
                    return FakeResponse(422, {"error": "title is required"})
                return FakeResponse(201, self.add_ticket(**request.parse_json()))
        return FakeResponse(404, {"error": "not found"})

    def _list_tickets(self, query):
        tickets = [ticket for ticket in self.tickets if ticket["status"] == query.get("status")]
        start = int(query.get("page_token", 0))
        end = start + int(query["limit"])
        next_page_token = str(end) if end < len(tickets) else None
        return FakeResponse(
            200, {"tickets": tickets[start:end], "next_page_token": next_page_token}
        )
