"""The fake's files, and the Drive methods on them: `files.list` is `list_files`."""

import hashlib
import itertools
from collections import defaultdict

from .discovery import InvalidRequestError
from .search_language import Query

GOOGLE_MIME_PREFIX = "application/vnd.google-apps."
FOLDER, DOC, SHEET = (
    f"{GOOGLE_MIME_PREFIX}folder",
    f"{GOOGLE_MIME_PREFIX}document",
    f"{GOOGLE_MIME_PREFIX}spreadsheet",
)
SLIDES, DRAWING = f"{GOOGLE_MIME_PREFIX}presentation", f"{GOOGLE_MIME_PREFIX}drawing"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
ME = {"me": True, "emailAddress": "user@example.com", "displayName": "User"}
COLLEAGUE = {"me": False, "emailAddress": "colleague@example.com", "displayName": "Colleague"}
MY_DRIVE, NOON = "0AMyDriveRoot", "2026-03-10T12:00:00.000Z"
PPTX = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
EXPORTS = {DOC: "text/markdown", SHEET: XLSX, SLIDES: PPTX, DRAWING: "image/png"}


class ApiError(Exception):
    def __init__(self, status, reason, message="Rejected.", location=""):
        self.status = status
        errors = [{"reason": reason, "message": message, "location": location}]
        self.body = {"error": {"code": status, "message": message, "errors": errors}}


class DriveStore:
    def __init__(self):
        self.files, self.contents, self.drives = {}, {}, {}
        self.comments, self.permissions = defaultdict(list), defaultdict(list)
        self.editor_files = {}
        """By id, the response of the Docs or Sheets API. Without one, that API is disabled."""
        self.export_limit = 10_000_000
        self.max_page_size = 1000
        self.is_search_incomplete = False
        self._numbers = itertools.count()
        self.add_file("My Drive", FOLDER, None, id=MY_DRIVE)

    def add_file(self, name, mime_type=DOC, parent=MY_DRIVE, content=b"", **fields):
        """Add a file and return its id, which is as long as Google's."""
        digest = hashlib.sha256(str(next(self._numbers)).encode()).hexdigest()
        file = {"id": f"1{digest[:32]}", "name": name, "mimeType": mime_type, "trashed": False}
        file |= {"createdTime": NOON, "modifiedTime": NOON} | fields
        data = self.contents[file["id"]] = content.encode() if isinstance(content, str) else content
        if not mime_type.startswith(GOOGLE_MIME_PREFIX):
            file.setdefault("size", str(len(data)))
        if parent:
            file["parents"] = [parent]
        if drive := self.files.get(parent, {}).get("driveId"):
            file["driveId"] = drive
        if "driveId" not in file:
            file.setdefault("owners", [ME])
        self.files[file["id"]] = file
        return file["id"]

    def add_folder(self, name, parent=MY_DRIVE, **fields):
        return self.add_file(name, FOLDER, parent, **fields)

    def add_shortcut(self, target, parent=MY_DRIVE, **details):
        details = {"targetId": target, **details}
        return self.add_file(
            "Shortcut", f"{GOOGLE_MIME_PREFIX}shortcut", parent, shortcutDetails=details
        )

    def add_shared_drive(self, name):
        id = f"0ASharedDrive{len(self.drives)}"
        self.drives[id] = {"id": id, "name": name}
        return self.add_folder("Drive", None, id=id, driveId=id)

    def _get_file(self, request, id=None, *, requires_all_drives=True):
        id = id or request["fileId"]
        file = self.files.get(MY_DRIVE if id == "root" else id)
        if (
            not file
            or (requires_all_drives and "driveId" in file and not request.get("supportsAllDrives"))
            or ("resourceKey" in file and f"{id}/{file['resourceKey']}" not in request["keys"])
        ):
            raise ApiError(404, "notFound", f"File not found: {id}.")
        return file

    def _paginate(self, request, name, entries):
        token = request.get("pageToken", "~!!~0")
        if not token.startswith("~!!~"):
            raise ApiError(400, "invalid", "Invalid Value", "pageToken")
        start = int(token[4:])
        end = start + min(request["pageSize"], self.max_page_size)
        next_page = {"nextPageToken": f"~!!~{end:0600}"} if end < len(entries) else {}
        return {name: entries[start:end]} | next_page

    def get_about(self, request):
        return {"user": ME}

    def list_drives(self, request):
        return self._paginate(request, "drives", list(self.drives.values()))

    def get_drives(self, request):
        return self.drives[request["driveId"]]

    def get_files(self, request):
        file = self._get_file(request)
        if request["alt"] != "media":
            default_capabilities = {"canListChildren": file["mimeType"] == FOLDER}
            return file | {"capabilities": default_capabilities | file.get("capabilities", {})}
        if file["mimeType"].startswith(GOOGLE_MIME_PREFIX):
            raise InvalidRequestError("a Google file can only be exported")
        return self.contents[file["id"]][: request["range_end"]]

    def export_files(self, request):
        file = self._get_file(request, requires_all_drives=False)
        if (file["mimeType"], request["mimeType"]) == (SLIDES, "text/plain"):
            return "\ufeffTitle\r\none\vtwo\r\n".encode()
        if EXPORTS.get(file["mimeType"]) != request["mimeType"]:
            raise InvalidRequestError("the fake has no such export")
        if len(self.contents[file["id"]]) > self.export_limit:
            raise ApiError(403, "exportSizeLimitExceeded", "This file is too large to be exported.")
        return self.contents[file["id"]]

    def list_files(self, request):
        query, corpus = Query(request["q"]), request.get("corpora", "user")
        is_ranked = any(term == "fullText" for term, _, _ in query.conditions)
        if is_ranked and "orderBy" in request:
            raise InvalidRequestError("a fullText query cannot be sorted")
        if (corpus == "drive") != ("driveId" in request):
            raise InvalidRequestError("driveId goes with corpora=drive")
        if corpus == "drive" and request["driveId"] not in self.drives:
            raise ApiError(403, "teamDriveMembershipRequired")
        for term, _, value in query.conditions:
            if term == "parents":
                self._get_file(request, value)
        files = [
            file
            for file in self.files.values()
            if self._is_listed(file, corpus, request)
            and query.matches(file, self._get_indexed_text(file) if is_ranked else "")
        ]
        if request.get("orderBy") == "modifiedTime desc":
            files.sort(key=lambda file: file["modifiedTime"], reverse=True)
        elif "orderBy" in request:
            files.sort(key=lambda file: (file["mimeType"] != FOLDER, file["name"]))
        is_incomplete = self.is_search_incomplete and corpus == "allDrives"
        return self._paginate(request, "files", files) | {"incompleteSearch": is_incomplete}

    def _get_indexed_text(self, file):
        return self.contents[file["id"]][:1000].decode(errors="ignore")

    def _is_listed(self, file, corpus, request):
        drive = file.get("driveId")
        if file["id"] in (MY_DRIVE, drive):
            return False
        if drive is None:
            return corpus != "drive"
        if not (request.get("supportsAllDrives") and request.get("includeItemsFromAllDrives")):
            return False
        return corpus == "allDrives" or request.get("driveId") == drive

    def create_files(self, request):
        body = request["body"]
        (parent,) = body.get("parents", ["root"])
        if body["mimeType"] == DOC and request["upload_type"] not in (None, "text/markdown"):
            raise InvalidRequestError("the fake imports only Markdown")
        folder = self._get_file(request, parent)["id"]
        return self.files[self.add_file(body["name"], body["mimeType"], folder, request["upload"])]

    def update_files(self, request):
        file = self._get_file(request)
        if "parents" in request["body"]:
            raise InvalidRequestError("parents is not writable in an update")
        if "addParents" in request:
            if file.get("parents", [None]) != [request.get("removeParents")]:
                raise InvalidRequestError("a file has one parent")
            file["parents"] = [self._get_file(request, request["addParents"])["id"]]
        file |= request["body"]
        return file

    def list_permissions(self, request):
        file = self._get_file(request)
        if not file.get("capabilities", {}).get("canShare", True):
            raise ApiError(403, "insufficientFilePermissions")
        owners = [
            {"id": "0", "type": "user", "role": "owner", "emailAddress": owner["emailAddress"]}
            for owner in file.get("owners", ())
        ]
        views = (None, "metadata", request.get("includePermissionsForView"))
        others = [
            permission
            for permission in self.permissions[file["id"]]
            if permission.get("view") in views
        ]
        return self._paginate(request, "permissions", owners + others)

    def list_comments(self, request):
        file = self._get_file(request, requires_all_drives=False)
        return self._paginate(request, "comments", self.comments[file["id"]])

    def create_comments(self, request):
        threads = self.comments[self._get_file(request, requires_all_drives=False)["id"]]
        threads.append(self._build_comment(request) | {"replies": []})
        return threads[-1]

    def create_replies(self, request):
        for thread in self.comments[self._get_file(request, requires_all_drives=False)["id"]]:
            if thread["id"] == request["commentId"]:
                thread["replies"].append(self._build_comment(request))
                return thread["replies"][-1]
        raise ApiError(404, "notFound", f"Comment not found: {request['commentId']}.")

    def _build_comment(self, request):
        author = {"me": True, "displayName": "User"}
        comment = {"id": f"AAAB{next(self._numbers)}", "author": author, "createdTime": NOON}
        return comment | request["body"]
