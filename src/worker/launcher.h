/* The one process that the postmaster starts for us. It starts a controller where one is wanted. */
#ifndef CDC_LAUNCHER_H
#define CDC_LAUNCHER_H

extern void launcher_register(void);
extern PGDLLEXPORT void cdc_launcher_main(Datum arg);

#endif
