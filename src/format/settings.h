/* Keeps a type's text from depending on any session, role or database setting. */
#ifndef CDC_SETTINGS_H
#define CDC_SETTINGS_H

extern void settings_pin_for_session(void);
extern void settings_pin(void);
extern void settings_release(void);

#endif
