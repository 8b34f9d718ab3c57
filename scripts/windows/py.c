// Stands in for the `py` launcher, which only python.org's installer has. It starts the
// python.exe beside it with the same arguments.
#include <windows.h>

#include <shlwapi.h>
#include <stdio.h>

int wmain(void) {
    static wchar_t folder[MAX_PATH], command[32768];
    GetModuleFileNameW(NULL, folder, MAX_PATH);
    PathRemoveFileSpecW(folder);
    swprintf(command, ARRAYSIZE(command), L"\"%ls\\python.exe\" %ls", folder,
             PathGetArgsW(GetCommandLineW()));

    STARTUPINFOW startup = {.cb = sizeof startup};
    PROCESS_INFORMATION python;
    if (!CreateProcessW(NULL, command, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &python)) {
        fprintf(stderr, "py: cannot start python.exe: error %lu\n", GetLastError());
        return 101;
    }
    DWORD status;
    WaitForSingleObject(python.hProcess, INFINITE);
    GetExitCodeProcess(python.hProcess, &status);
    return status;
}
