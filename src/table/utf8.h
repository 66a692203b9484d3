/* Text in the server's encoding, as UTF-8. */
#ifndef CDC_UTF8_H
#define CDC_UTF8_H

extern const char *utf8_from_server(const char *text, int *length);
extern char *utf8_copy(const char *text);

#endif
