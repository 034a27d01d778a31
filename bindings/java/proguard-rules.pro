# The JNI library finds these by name.
-keep class org.xnngraph.Native, org.xnngraph.NativeTasks { native <methods>; }
-keep class org.xnngraph.Answer, org.xnngraph.Method, org.xnngraph.Port, org.xnngraph.XnnGraphException { <init>(...); }
-keep class org.xnngraph.Embedder$Embeddings, org.xnngraph.Transcriber$Transcript { <init>(...); }
-keep interface org.xnngraph.NativeTasks$Collector { *; }
