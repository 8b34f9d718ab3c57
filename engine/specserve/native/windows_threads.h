// The calls of POSIX that threads.c makes, on Windows's own. With MinGW's versions, zig would
// compile a whole C runtime at every install.
#pragma once

#include <stdint.h>

#define WIN32_LEAN_AND_MEAN
#define INT8 WindowsInt8 // specserve.h has that name too
#include <windows.h>
#undef INT8

typedef HANDLE pthread_t;
typedef SRWLOCK pthread_mutex_t;
typedef CONDITION_VARIABLE pthread_cond_t;

#define pthread_mutex_init(lock, options) InitializeSRWLock(lock)
#define pthread_mutex_lock AcquireSRWLockExclusive
#define pthread_mutex_unlock ReleaseSRWLockExclusive
#define pthread_mutex_destroy(lock) (void)(lock)
#define pthread_cond_init(condition, options) InitializeConditionVariable(condition)
#define pthread_cond_wait(condition, lock) SleepConditionVariableSRW(condition, lock, INFINITE, 0)
#define pthread_cond_broadcast WakeAllConditionVariable
#define pthread_cond_destroy(condition) (void)(condition)
#define pthread_create(thread, options, run, argument)                                             \
    (!(*(thread) = CreateThread(NULL, 0, run, argument, 0, NULL)))
#define pthread_join(thread, result) (WaitForSingleObject(thread, INFINITE), CloseHandle(thread))

typedef DWORD ThreadResult;

int64_t nanoseconds(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (int64_t)(ticks.QuadPart * (1e9 / per_second.QuadPart));
}

// What Windows calls as it loads the library. There is no C runtime of our own to start.
BOOL WINAPI DllMainCRTStartup(HINSTANCE library, DWORD reason, void *reserved) {
    (void)library, (void)reason, (void)reserved;
    return TRUE;
}
