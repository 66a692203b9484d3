/* Keeps statements that set a secret out of the server's log. */
#ifndef CDC_LOG_GUARD_H
#define CDC_LOG_GUARD_H

extern void log_guard_init(void);

#endif
