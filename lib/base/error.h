/* The error convention: a function returns -1 or NULL and sets errno. One that knows more than
 * errno can say also takes a struct cx_error, and leaves a sentence for the user in it. */
#ifndef CX_ERROR_H
#define CX_ERROR_H

#define CX_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define CX_COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum {
    CX_MESSAGE_SIZE = 2048
};

/* The message may quote users' text: pass it through cx_text_printable() on its way out. */
struct cx_error {
    char message[CX_MESSAGE_SIZE];
};

/* Sets the message, keeps errno and returns -1. The format may use %m, and the arguments may
 * include the previous message. `error` may be NULL. */
int cx_fail(struct cx_error *error, const char *format, ...) CX_PRINTF(2, 3);

#endif
