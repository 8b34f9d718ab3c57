/* Stands in for a Linux program inside Wine, under that program's name.
 *
 * It hands its name, folder, arguments and variables to the runner (bridge.py) over loopback,
 * then relays the standard streams and the exit status. Each frame is a kind (one byte), a
 * length (four bytes, little-endian) and that many bytes. Text is UTF-16. */

#include <winsock2.h>
#include <windows.h>

#include <stdio.h>
#include <stdlib.h>

enum { CHUNK = 65536, BRIDGE_FAILED = 9009 };

static SOCKET runner;

static void fail(const char *cause) {
    fprintf(stderr, "runthrough's bridge: %s\n", cause);
    ExitProcess(BRIDGE_FAILED);
}

static BOOL send_all(const void *data, DWORD size) {
    for (const char *next = data; size > 0;) {
        int sent = send(runner, next, size, 0);
        if (sent <= 0) return FALSE;
        next += sent;
        size -= sent;
    }
    return TRUE;
}

static void receive_all(void *data, DWORD size) {
    for (char *next = data; size > 0;) {
        int received = recv(runner, next, size, 0);
        if (received <= 0) fail("the runner has closed the connection");
        next += received;
        size -= received;
    }
}

static BOOL send_frame(char kind, const void *data, DWORD size) {
    return send_all(&kind, 1) && send_all(&size, sizeof size) && send_all(data, size);
}

static void send_text(char kind, const wchar_t *text) {
    send_frame(kind, text, wcslen(text) * sizeof *text);
}

static void connect_to_runner(void) {
    const wchar_t *port = _wgetenv(L"RUNTHROUGH_BRIDGE_PORT");
    const wchar_t *key = _wgetenv(L"RUNTHROUGH_BRIDGE_PASS");
    if (!port || !key) fail("it works only inside a route");

    WSADATA winsock;
    WSAStartup(MAKEWORD(2, 2), &winsock);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(_wtoi(port))};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    runner = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(runner, (struct sockaddr *)&address, sizeof address)) fail("no runner answers");
    send_text('K', key);
}

static DWORD WINAPI relay_input(void *unused) {
    static char chunk[CHUNK];
    DWORD size;
    while (ReadFile(GetStdHandle(STD_INPUT_HANDLE), chunk, CHUNK, &size, NULL) && size > 0)
        if (!send_frame('I', chunk, size)) return 0;
    send_frame('I', "", 0);
    return 0;
}

static DWORD relay_output(void) {
    static char chunk[CHUNK];
    for (;;) {
        char kind;
        DWORD size, written;
        receive_all(&kind, 1);
        receive_all(&size, sizeof size);
        if (size > CHUNK) fail("a frame is too long");
        receive_all(chunk, size);
        if (kind == 'X') return (unsigned char)chunk[0];
        WriteFile(GetStdHandle(kind == 'O' ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE), chunk, size,
                  &written, NULL);
    }
}

int wmain(int argc, wchar_t **argv, wchar_t **environment) {
    static wchar_t path[32768];
    connect_to_runner();
    GetModuleFileNameW(NULL, path, ARRAYSIZE(path));
    send_text('P', path);
    GetCurrentDirectoryW(ARRAYSIZE(path), path);
    send_text('D', path);
    for (int i = 1; i < argc; i++) send_text('A', argv[i]);
    for (wchar_t **variable = environment; *variable; variable++) send_text('V', *variable);
    send_text('G', L"");

    CreateThread(NULL, 0, relay_input, NULL, 0, NULL);
    ExitProcess(relay_output());
}
