/* Makes one call of a kernel on another system: runner LIBRARY FUNCTION FILE.
 * The file holds a `call_t` and then the memory of the call's arrays, and gets that memory back as the call left it. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef _WIN32
#include <windows.h>
#define dlopen(path, mode) LoadLibraryA(path)
#define dlsym GetProcAddress
#else
#include <dlfcn.h>
#endif

typedef struct {
    int64_t memory_bytes;
    int64_t words[32], is_place[32]; /* a word is a number, or a place in the memory */
    double reals[4];
} call_t;

#define FOUR(x, i) x[i], x[i + 1], x[i + 2], x[i + 3]
#define SIXTEEN(x, i) FOUR(x, i), FOUR(x, i + 4), FOUR(x, i + 8), FOUR(x, i + 12)
#define FOUR_WORDS int64_t, int64_t, int64_t, int64_t
#define SIXTEEN_WORDS FOUR_WORDS, FOUR_WORDS, FOUR_WORDS, FOUR_WORDS
/* On these systems a function ignores the arguments that it has no parameters for. */
typedef int function_t(SIXTEEN_WORDS, SIXTEEN_WORDS, double, double, double, double);

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW);
    function_t *function = library ? (function_t *)dlsym(library, argv[2]) : NULL;
    if (!function) return puts(library ? "the function is not exported" : "the library does not load"), 1;

    call_t call;
    FILE *file = fopen(argv[3], "r+b");
    if (!file || !fread(&call, sizeof call, 1, file)) return puts("no call"), 1;
    char *memory = malloc(call.memory_bytes + 64);
    memory += -(uintptr_t)memory % 64;
    if (!fread(memory, call.memory_bytes, 1, file)) return puts("no memory"), 1;
    for (int i = 0; i < 32; i++)
        if (call.is_place[i]) call.words[i] += (int64_t)memory;

    const int status = function(SIXTEEN(call.words, 0), SIXTEEN(call.words, 16), FOUR(call.reals, 0));
    fseek(file, sizeof call, SEEK_SET);
    fwrite(memory, call.memory_bytes, 1, file);
    return fclose(file) || status;
}
